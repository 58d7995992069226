/* Code that repeats, so that at -Oz it is outlined in every way: with and without calls, branches and the stack. */
#include "check.h"

struct record { uint32_t a, b; uint16_t c; uint8_t d; uint32_t e; };
static volatile uint32_t total;

APART uint32_t weigh(const volatile struct record *r) { return r->a + 3 * r->b + 5u * r->c + 7u * r->d + 11 * r->e; }
APART void add(uint32_t amount) { total += amount; }
APART uint32_t ten(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j;
}

#define FAMILY(n)                                                                                                      \
  APART uint32_t on_stack##n(uint32_t x, uint32_t y, uint32_t z) {                                                     \
    volatile struct record r;                                                                                          \
    r.a = x, r.b = y, r.c = z, r.d = y, r.e = z;                                                                       \
    add(weigh(&r));                                                                                                    \
    add(r.a);                                                                                                          \
    return r.e + n;                                                                                                    \
  }                                                                                                                    \
  APART uint32_t passes_on_stack##n(int x) {                                                                           \
    add(x);                                                                                                            \
    add(ten(x, 1, 2, 3, 4, 5, 6, 7, 8, 9));                                                                            \
    return total * (n + 2);                                                                                            \
  }                                                                                                                    \
  APART uint32_t leaf##n(volatile uint32_t *p) {                                                                       \
    p[1] = p[0] + 1, p[2] = p[1] * 3, p[3] = p[2] ^ 0x12345678, p[4] = p[3] >> 3;                                      \
    return p[n];                                                                                                       \
  }                                                                                                                    \
  APART uint32_t skips##n(volatile uint32_t *p) {                                                                      \
    if (p[0] > 5) add(p[1]), add(p[2]);                                                                                \
    return p[n];                                                                                                       \
  }                                                                                                                    \
  APART uint32_t loops##n(volatile uint32_t *p) {                                                                      \
    while (p[0] < 100) p[0] = 2 * p[0] + p[1];                                                                         \
    return p[n];                                                                                                       \
  }                                                                                                                    \
  APART uint32_t twin##n(uint32_t x) {                                                                                 \
    if (x & 1) add(x * 7);                                                                                             \
    else if (x > 9) return x - 9;                                                                                      \
    return total;                                                                                                      \
  }
FAMILY(0) FAMILY(1) FAMILY(2) FAMILY(3) FAMILY(4)

#define TRY(n)                                                                                                         \
  {                                                                                                                    \
    volatile uint32_t words[5] = {UNKNOWN(6)}, expected[5] = {6, 7, 21, 21 ^ 0x12345678, (21 ^ 0x12345678) >> 3};      \
    total = 0;                                                                                                         \
    CHECK(on_stack##n(UNKNOWN(1), 2, 3) == 3 + n && total == 1 + 6 + 15 + 14 + 33 + 1);                                \
    total = 0;                                                                                                         \
    CHECK(passes_on_stack##n(UNKNOWN(4)) == (4 + 4 + 330) * (n + 2));                                                  \
    CHECK(leaf##n(words) == expected[n]);                                                                              \
    total = 0;                                                                                                         \
    CHECK(skips##n(words) == expected[n] && total == 28);                                                              \
    words[0] = expected[0] = 1;                                                                                        \
    CHECK(skips##n(words) == expected[n] && total == 28);                                                              \
    expected[0] = 121;                                                                                                 \
    CHECK(loops##n(words) == expected[n]);                                                                             \
    CHECK(twin##n(UNKNOWN(12)) == 3 && twin##n(UNKNOWN(3)) == 49 && twin##n(UNKNOWN(2)) == 49);                        \
  }

int main(void) {
  TRY(0) TRY(1) TRY(2) TRY(3) TRY(4)
  CHECK(UNKNOWN(&twin0) != UNKNOWN(&twin1));
  DONE;
}

#ifdef __thumb__
/* Assemblers differ on whether they pad the end of a section, so this leaves nothing to pad. */
__attribute__((naked, aligned(4))) void end_of_code(void) {}
#endif
