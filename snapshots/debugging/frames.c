/* Every shape of frame, for a test that unwinds from each instruction. It calls no library. */
#include <stdarg.h>

#define APART __attribute__((noinline))

volatile int sink, one = 1;

/* Each test defines this: it is called from the depth of every frame. */
int probe(int value);

APART static int touch(volatile void *place) { return *(volatile char *)place = probe(1); }

APART int early_return(int n) {
  if (n < 2) return n;
  int a = probe(n), b = probe(a);
  return early_return(n - 2) + a + b;
}

APART int many_values(int n) {
  int a = probe(n), b = probe(a), c = probe(b), d = probe(c), e = probe(d), f = probe(e), g = probe(f), h = probe(g);
  return (a ^ b) + (c ^ d) + (e ^ f) + (g ^ h) + probe(a + h) + n;
}

APART int leaf_under_pressure(void) {
  int a = one, b = one, c = one, d = one, e = one, f = one, g = one, h = one, i = one, j = one, k = one, l = one;
  sink = l, sink = k, sink = j, sink = i, sink = h, sink = g, sink = f, sink = e, sink = d, sink = c, sink = b;
  return a;
}

APART int grows(int n) {
  int total = 0;
  for (int round = 1; round < 3; round++) {
    char bytes[n * round];
    total += touch(bytes);
  }
  return total + touch(__builtin_alloca(n));
}

APART int large(void) {
  char bytes[70000];
  return touch(bytes) + touch(bytes + 69999);
}

APART int medium(void) {
  char bytes[3000];
  return touch(bytes) + 1;
}

APART int aligned(void) {
  _Alignas(64) char bytes[8];
  return touch(bytes) + 1;
}

APART int unnamed(int count, ...) {
  va_list list;
  va_start(list, count);
  int total = 0;
  while (count--) total += probe(va_arg(list, int));
  va_end(list);
  return total;
}

#if defined(__ARM_FP)
volatile float real = 1;
APART int floats(void) {
  float a = real, b = real, c = real;
  int result = probe(1);
  real = a, real = b, real = c;
  return result;
}
#else
static int floats(void) { return 0; }
#endif

APART __attribute__((noreturn)) static void fail(void) {
  for (;;) sink = 0;
}

APART int cases(int n) {
  switch (n) {
    case 0: return 7;
    case 1: return probe(n);
    case 2: return probe(n) + probe(3);
    case 3: sink = 3; return early_return(n);
    case 4: sink = probe(4); break;
    case 5: return sink;
    case 9: fail();
  }
  return probe(n) + 1;
}

APART int computed(int n) {
  static void *const steps[] = {&&add, &&call, &&done};
  int total = 0, next = 0;
  goto *steps[n];
add:
  total++;
  goto *steps[++next];
call:
  total += probe(total);
  goto *steps[++next];
done:
  return total;
}

APART int with_assembly(int n) {
  __asm__ volatile("nop" : "+r"(n));
  return probe(n) + n;
}

/* These have so much in common that it is outlined, with their prologues and epilogues. */
#define SIMILAR(name, k)                                                        \
  APART int name(int n) {                                                       \
    int a = probe(n), b = probe(a + 5), c = probe(b ^ a), d = probe(c - b);     \
    sink = k;                                                                   \
    return probe(a + b) + probe(c + d) + a + n;                                 \
  }                                                                             \
  APART int name##_leaf(volatile int *p) {                                      \
    p[0] = p[1] + p[2], p[3] = p[0] ^ p[2], p[1] = p[3] - p[0], p[2] = p[1] + 9; \
    return p[k & 3] + k;                                                        \
  }
SIMILAR(first, 1) SIMILAR(second, 2) SIMILAR(third, 3) SIMILAR(fourth, 4)

/* Its callers set up an argument in the same way, which moves in front of it. */
APART static int entered(int n, int by) { return probe(n) * by; }
APART int enters(int n) { return entered(n, sink) + entered(n, 3) + entered(n, probe(2)); }

APART int root(void) {
  int n = one, words[4] = {n, n, n, n}, (*volatile indirect)(int) = many_values;
  int total = early_return(n + 4) + indirect(n) + leaf_under_pressure() + grows(n + 9) + large() + medium();
  total += aligned() + unnamed(6, n, n, n, n, n, n) + floats() + computed(n - 1) + with_assembly(n);
  total += enters(n) + first(n) + second(n) + third(n) + fourth(n);
  total += first_leaf(words) + second_leaf(words) + third_leaf(words) + fourth_leaf(words);
  for (int which = 0; which < n + 6; which++) total += cases(which);
  return total;
}
