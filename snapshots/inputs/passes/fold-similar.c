// Functions that differ in a constant or a callee share their code. Those with arguments on the stack cannot be called
// from one more frame.
//> pass: fold-similar
//> targets: m3, a64
//> clang: -fomit-frame-pointer
//> shrinks
//> instructions @above_22: <= 7
//> has @with_twice [m3]: push {r7, lr}
//> count 1 @stacked_twice [m3]: push {r4, r5, r6, lr}

#define APART __attribute__((noinline))
struct item { int a, b, c, d; };
volatile int factor = 2;

#define SUM(test, value)                  \
  int sum = 0;                            \
  for (; count > 0; count--, p++)         \
    if (test) sum += value;               \
    else if (p->d) sum -= p->a * p->d;    \
    else sum ^= p->b;                     \
  return sum;

APART static int twice(int x) { return x * factor; }
APART static int more(int x) { return x + factor; }
APART static int less(int x) { return x - factor; }

APART int above_11(struct item *p, int count) { SUM(p->a > 11, p->c) }
APART int above_22(struct item *p, int count) { SUM(p->a > 22, p->c) }
APART int above_23(struct item *p, int count) { SUM(p->a > 23, p->c) }
APART int with_twice(struct item *p, int count) { SUM(p->a > p->b, twice(p->c)) }
APART int with_more(struct item *p, int count) { SUM(p->a > p->b, more(p->c)) }
APART int with_less(struct item *p, int count) { SUM(p->a > p->b, less(p->c)) }
#define STACKED int a, int b, int c, int d, int e, int f, int g, int h, struct item *p, int count
APART int stacked_twice(STACKED) { SUM(p->a > p->b, twice(p->c)) }
APART int stacked_more(STACKED) { SUM(p->a > p->b, more(p->c)) }
APART int stacked_less(STACKED) { SUM(p->a > p->b, less(p->c)) }

struct item items[3] = {{15, 2, 3, 4}, {23, 60, 7, 8}, {9, 10, 11, 0}};

int main(void) {
  return above_11(items, 3) != 0 || above_22(items, 3) != -63 || above_23(items, 3) != -250
      || with_twice(items, 2) != -178 || with_more(items, 2) != -179 || with_less(items, 2) != -183
      || stacked_twice(0, 0, 0, 0, 0, 0, 0, 0, items, 1) != 6 || stacked_more(0, 0, 0, 0, 0, 0, 0, 0, items, 1) != 5
      || stacked_less(0, 0, 0, 0, 0, 0, 0, 0, items, 1) != 1;
}
