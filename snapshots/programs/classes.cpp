// C++ without exceptions: virtual calls, comdats, and objects that are built before `main`.
#include "check.h"

struct Shape {
  virtual int area() const { return 0; }
};

struct Named {
  virtual char initial() const { return '?'; }
};

template <int Sides> struct Box : Named, Shape {
  int side;
  APART explicit Box(int side) : side(side) { made++; }
  int area() const override { return Sides * side * side; }
  char initial() const override { return 'B'; }
  static int made;
};

template <int Sides> int Box<Sides>::made = 0;
volatile int five = 5;
template <class T> T shared = T(five);

APART inline int &counter() {
  static int calls;
  return ++calls;
}

Box<6> cube(five - 3);

APART int through(const Shape &shape, int (Shape::*method)() const) { return (shape.*method)(); }

extern "C" int main() {
  Box<1> square(UNKNOWN(3));
  CHECK(through(cube, &Shape::area) == 24 && through(square, &Shape::area) == 9 && through(Shape(), &Shape::area) == 0);
  CHECK(UNKNOWN((Named *)&cube)->initial() == 'B');
  CHECK(shared<Box<2>>.area() == 50 && Box<6>::made == 1 && Box<2>::made == 1);
  counter();
  CHECK(counter() == 2);
  DONE;
}
