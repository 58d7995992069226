// What a debugger is asked about in C++.
namespace shapes {
enum class Kind : unsigned char { Flat, Solid };
struct Base {
  int id = 4;
  virtual int area() const { return 0; }
};
struct Shared { int count = 6; };
template <typename T, int N> class Polygon : public Base, public virtual Shared {
  T sides[N] = {1, 2, 3};
  Kind kind = Kind::Solid;

public:
  static constexpr int corners = N;
  static inline int made = 12;
  int area() const override {
    const T &first = sides[0];
    return first + made; /* stop */
  }
};
}  // namespace shapes

using namespace shapes;
int Base::*field = &Base::id;

int main() {
  Polygon<short, 3> triangle;
  Base *base = &triangle;
  return base->area() == base->*field; /* main */
}
