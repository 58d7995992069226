/* Arguments of every kind, variadic functions, frames of dynamic size, and calls to and from the C library. */
#include "check.h"
#include <setjmp.h>
#include <stdarg.h>

struct small { char a; short b; };
struct floats { float x, y, z; };
struct large { int64_t first; int rest[20]; };

APART int64_t many(char a, int64_t b, short c, int d, int64_t e, unsigned char f, int g, int h, int64_t i, int j) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}
APART int64_t permuted(char a, int64_t b, short c, int d, int64_t e, unsigned char f, int g, int h, int64_t i, int j) {
  return many(a, e, c, j, i, f, d, g, b, h);
}
APART struct small swap(struct small s) { return (struct small){s.b, s.a}; }
APART struct floats scale(float by, struct floats v, double bias) {
  return (struct floats){v.x * by + bias, v.y * by, v.z * by};
}
APART struct large bump(int by, struct large l) {
  l.first += by;
  l.rest[19] += by;
  return l;
}

APART double total(const char *kinds, ...) {
  va_list list;
  va_start(list, kinds);
  double sum = 0;
  for (; *kinds; kinds++)
    sum = sum * 2 + (*kinds == 'i' ? va_arg(list, int) : *kinds == 'l' ? va_arg(list, int64_t) : va_arg(list, double));
  va_end(list);
  return sum;
}

APART void fill(int *to, int count) {
  while (count--) to[count] = count;
}
APART int dynamic(int count) {
  _Alignas(64) int aligned[4];
  int varying[count];
  fill(aligned, 4);
  fill(varying, count);
  return UNKNOWN((uintptr_t)aligned) % 64 + aligned[3] + varying[count - 1];
}
APART int far_slots(void) {
  int before[3000], after[3000];
  fill(before, 3000);
  fill(after, 3000);
  return before[2999] + after[2998] + before[1] + after[2];
}

static jmp_buf escape;
APART void leave(int code) { longjmp(escape, code); }
static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

int main(void) {
  CHECK(many(UNKNOWN(1), 1ll << 40, -3, 4, -5, 200, 7, 8, 9, 10) == (1ll << 41) + 1477);
  CHECK(permuted(UNKNOWN(1), 2, 3, 4, 5, 6, 7, 8, 9, 10) == 323);
  struct small s = swap((struct small){UNKNOWN(3), 4});
  CHECK(s.a == 4 && s.b == 3);
  struct floats v = scale(UNKNOWN(2.0f), (struct floats){1, 2, 3}, 0.5);
  CHECK(v.x == 2.5f && v.y == 4 && v.z == 6);
  struct large old = {1ll << 33, {[19] = 5}}, new = bump(UNKNOWN(2), old);
  CHECK(old.rest[19] == 5 && new.rest[19] == 7 && new.first == (1ll << 33) + 2);
  CHECK(total("ildildilil", 1, 2ll, 3.0, 4, 5ll, 6.0, 7, 8ll, 9, 10ll) == 2036);
  CHECK(dynamic(UNKNOWN(100)) == 102);
  CHECK(far_slots() == 6000);

  volatile int rounds = 0;
  if (setjmp(escape) < 3) leave(++rounds);
  CHECK(rounds == 3);

  int numbers[] = {3, 9, 1, 7};
  qsort(numbers, 4, sizeof *numbers, descending);
  char text[40];
  snprintf(text, sizeof text, "%d %lld %.2f %s", numbers[0], UNKNOWN(1ll << 35), UNKNOWN(0.25), "end");
  CHECK(!strcmp(text, "9 34359738368 0.25 end"));
  DONE;
}
