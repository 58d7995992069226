/* What a debugger is asked about. The test finds its lines by their comments. */
enum colour { RED, GREEN = 5, BLUE = -1 };
typedef struct point { short x, y; } point;
struct shape {
  const char *name;
  point corners[2];
  enum colour colour;
  unsigned filled : 1;
  int depth : 5;
  union { int whole; float real; };
  int (*area)(const struct shape *);
};
struct wide { int words[9]; };

static int area(const struct shape *shape) { return shape->corners[1].x * shape->corners[1].y; }
struct shape square = {"square", {{0, 0}, {3, 3}}, BLUE, 1, -3, {7}, area};
static volatile int calls = 40, spare = 2;

__attribute__((noinline)) int inner(const struct shape *shape, int scale) {
  calls += spare; /* stop */
  return shape->area(shape) * scale;
}

static inline __attribute__((always_inline)) int middle(struct shape *shape) {
  return inner(shape, calls) + 1; /* middle */
}

__attribute__((noinline)) int outer(int count, struct wide wide) {
  static int visits = 11;
  struct shape copy = square;
  _Alignas(64) volatile int lined[2] = {8, 9};
  volatile char grown[count];
  grown[0] = 'a', grown[1] = 'b', copy.depth = count, visits += spare;
  {
    volatile long long count = -5;
    return middle(&copy) + count + lined[1] + grown[1] + wide.words[8] + visits; /* outer */
  }
}

int unused(int n) { return n * calls; }

int main(void) {
  struct wide wide = {{1, 2, 3, 4, 5, 6, 7, 8, 9}};
  return outer(spare, wide) == 0; /* main */
}
