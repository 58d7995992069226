/* Prints what every atomic operation gives at each width, among neighbours that must not change. The runtime's
   functions here also print that they were called, so the output says which operations were left to them. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static unsigned calls;
static void called(const char *name, int size, int order) {
  while (*name) calls = calls * 31 + *name++;
  calls = (calls * 31 + size) * 31 + order;
}

#define FETCH(T, N, name, new)                                                \
  T name##N(T *p, T v, int order) __asm__("__atomic_" #name "_" #N);          \
  T name##N(T *p, T v, int order) { T old = *p; called(#name, N, order); *p = new; return old; }
#define RUNTIME(T, N)                                                         \
  FETCH(T, N, exchange, v) FETCH(T, N, fetch_add, old + v) FETCH(T, N, fetch_sub, old - v) \
  FETCH(T, N, fetch_and, old & v) FETCH(T, N, fetch_or, old | v) FETCH(T, N, fetch_xor, old ^ v) \
  FETCH(T, N, fetch_nand, ~(old & v))                                         \
  T load##N(T *p, int order) __asm__("__atomic_load_" #N);                    \
  T load##N(T *p, int order) { called("load", N, order); return *p; }         \
  void store##N(T *p, T v, int order) __asm__("__atomic_store_" #N);          \
  void store##N(T *p, T v, int order) { called("store", N, order); *p = v; }  \
  bool compare##N(T *p, T *e, T v, int yes, int no) __asm__("__atomic_compare_exchange_" #N); \
  bool compare##N(T *p, T *e, T v, int yes, int no) {                         \
    called("compare", N, 8 * yes + no);                                       \
    return *p == *e ? *p = v, true : (*e = *p, false);                        \
  }
RUNTIME(uint8_t, 1) RUNTIME(uint16_t, 2) RUNTIME(uint32_t, 4) RUNTIME(uint64_t, 8)

static _Alignas(16) unsigned char memory[48];
static uint64_t hash, seed = 1;
static uint64_t next(void) { return seed = seed * 6364136223846793005 + 1442695040888963407, seed ^ seed >> 29; }
static void note(const void *bytes, unsigned count) {
  for (const unsigned char *at = bytes; count--;) hash = hash * 1000003 + *at++;
}
static void report(const char *name) {
  note(memory, sizeof memory);
  printf("%s %08x%08x %08x\n", name, (unsigned)(hash >> 32), (unsigned)hash, calls);
}

#define NOTE(T, value) { T given = value; note(&given, sizeof given); note(memory + 16, 16); }
#define ANY(T) ((T)((T)next() * (T)next()))
#define EXCHANGE(T, order, failure)                                                             \
  for (int round = 0; round < 4; round++) {                                                     \
    T expected = round & 1 ? *p : ANY(T), new = ANY(T);                                         \
    NOTE(bool, __atomic_compare_exchange_n(p, &expected, new, false, order, failure)) NOTE(T, expected) \
    while (!__atomic_compare_exchange_n(p, &expected, expected + 1, true, order, failure)) {}   \
  }
#define INTEGER(name, T, order, load, store)                                                    \
  __attribute__((noinline)) static void name##_at(T *p) {                                       \
    __atomic_store_n(p, ANY(T), store); NOTE(T, __atomic_load_n(p, load))                       \
    NOTE(T, __atomic_exchange_n(p, ANY(T), order)) NOTE(T, __atomic_fetch_add(p, ANY(T), order)) \
    NOTE(T, __atomic_fetch_sub(p, ANY(T), order)) NOTE(T, __atomic_fetch_or(p, ANY(T), order))  \
    NOTE(T, __atomic_fetch_and(p, ANY(T), order)) NOTE(T, __atomic_xor_fetch(p, ANY(T), order)) \
    NOTE(T, __atomic_fetch_nand(p, ANY(T), order)) NOTE(T, __atomic_fetch_max(p, ANY(T), order)) \
    NOTE(T, __atomic_fetch_min(p, ANY(T), order)) EXCHANGE(T, order, load)                      \
    __atomic_thread_fence(order);                                                               \
  }                                                                                             \
  static void name(void) {                                                                      \
    for (unsigned round = 0; round < 16; round++) name##_at((T *)(memory + 16 + round * sizeof(T) % 16)); \
    report(#name);                                                                              \
  }
INTEGER(bytes, uint8_t, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
INTEGER(signed_bytes, int8_t, __ATOMIC_RELAXED, __ATOMIC_RELAXED, __ATOMIC_RELAXED)
INTEGER(halves, int16_t, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE, __ATOMIC_RELEASE)
INTEGER(words, uint32_t, __ATOMIC_RELEASE, __ATOMIC_RELAXED, __ATOMIC_RELEASE)
INTEGER(signed_words, int32_t, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE, __ATOMIC_SEQ_CST)
INTEGER(long_words, int64_t, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)
#ifdef __aarch64__
INTEGER(pairs, __int128, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, __ATOMIC_RELEASE)
#endif

/* Far more values than registers live across these, so some are spilled. */
#define EACH(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) DO(12) DO(13) DO(14) DO(15)
#define TAKE(n) uint32_t a##n = __atomic_fetch_add(p, v[n], __ATOMIC_RELAXED), b##n = __atomic_fetch_xor(p, a##n, __ATOMIC_SEQ_CST);
#define GIVE(n) __atomic_compare_exchange_n(p, &a##n, b##n, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); v[n] = a##n ^ b##n;
__attribute__((noinline)) static void crowded(uint32_t *p, volatile uint32_t *v) { EACH(TAKE) EACH(GIVE) }

static _Thread_local int counter = 7;
static _Thread_local _Alignas(16) long long zeros[600];
static int *volatile escaped;

int main(void) {
  bytes(), signed_bytes(), halves(), words(), signed_words(), long_words();
#ifdef __aarch64__
  pairs();
#endif
  float *single = (float *)(memory + 16);
  double *twice = (double *)(memory + 24);
  *single = 1.5f, *twice = -2.25;
  NOTE(float, __atomic_fetch_add(single, 0.25f, __ATOMIC_SEQ_CST)) NOTE(double, __atomic_fetch_sub(twice, 8., __ATOMIC_RELAXED))
  report("floats");

  uint32_t values[16];
  for (int n = 0; n < 16; n++) values[n] = next();
  crowded((uint32_t *)memory, values);
  note(values, sizeof values);
  report("crowded");

  escaped = &counter, *escaped += 2, zeros[599] += counter, escaped = (int *)zeros;
  printf("thread %d %d %d\n", counter, (int)zeros[599] + *escaped, (int)((uintptr_t)escaped % 16));
}
