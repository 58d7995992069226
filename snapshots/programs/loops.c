/* Loops of many shapes, each compiled twice, with and without optimisation, and compared for every small count. */
#include "check.h"

enum { LENGTH = 512, MIDDLE = 200, MOST = 19 };
typedef struct { uint8_t bytes[LENGTH]; int16_t halves[LENGTH]; uint32_t words[LENGTH]; } Memory;

#define PARAMETERS (uint8_t *b, int16_t *h, uint32_t *w, int n, int k)
#define BODY(...) { uint32_t s = k; int i = 0; __VA_ARGS__; return s + 1000 * i; }
#define DEFINE(name, ...) \
  APART uint32_t name PARAMETERS BODY(__VA_ARGS__) \
  APART __attribute__((optnone)) uint32_t plain_##name PARAMETERS BODY(__VA_ARGS__)
#define LIST(name, ...) {#name, name, plain_##name},

APART void touch(uint32_t *word) { *word = *word * 3 + 1; }

#define LOOPS(X) \
  X(upwards, for (; i < n; i++) w[i] += b[i] * h[i]) \
  X(downwards, for (i = n; i > 0; i--) w[i] = w[i - 1] + h[i]) \
  X(opposed, for (; i < n; i++) b[i] = h[n - 1 - i]) \
  X(at_least_once, i = k; do s += h[i] * i; while (++i < n)) \
  X(down_at_least_once, i = n; do s ^= w[i] + i; while (--i > k)) \
  X(unsigned_down, unsigned j = n + 3; do s += b[j] * s; while (j-- > (unsigned)k); i = j) \
  X(inclusive, for (i = -k; i <= n; i++) s = s * 3 + b[i]) \
  X(by_three, for (; i != 3 * n; i += 3) s = s * 5 + w[i] + b[i + 1]) \
  X(back_by_six, for (i = 6 * n; i != 0; i -= 6) s = s * 5 + h[i]) \
  X(by_two_below, for (i = k; i < n; i += 2) h[i] += i) \
  X(by_variable, for (; i < n; i++) s += w[i * k] ^ b[(i + 1) * k + 2]) \
  X(by_pointer, for (uint32_t *p = w, *end = w + 3 * n; p != end; p += 3) p[0] = p[1] + p[2]) \
  X(pointer_out, uint8_t *p = b; while (n--) *p++ = s++; i = p - b) \
  X(constant_count, for (; i < 37; i++) w[i] = w[i + 1] * 3 + i) \
  X(constant_stride, for (i = 90; i > -7; i -= 5) s = s * 7 + h[i]) \
  X(narrow_counter, for (uint8_t j = 250; j != n; j++) s += b[j]) \
  X(wide_counter, for (int64_t j = 0; j < n; j++) s += w[j] >> (j & 7)) \
  X(search, for (; i < n; i++) if (b[i] < 40) break) \
  X(search_far, for (unsigned j = 0; j < 0x40000001u + k; j++) if (w[j] % 8 == n % 8) return j) \
  X(two_ways_out, for (; i < n; i++) { s += h[i]; if (s % 8 == 0) { w[0] = s; break; } }) \
  X(uncounted, while (b[i] > 8 * k) s += i++) \
  X(insertion, for (i = n; i > 0 && h[i - 1] > -9000 * k; i--) h[i] = h[i - 1]) \
  X(previous, int last = -1; for (; i < n; i++) w[i] = last, last = i; s = last) \
  X(exchange, uint32_t t = 1; for (; i < n; i++) { uint32_t u = s; s = t; t = u + b[i]; }) \
  X(conditional, for (; i < n; i++) if (h[i] > 0) w[s++ & 63] = i; else b[i]++) \
  X(calling, for (; i < n; i++) touch(w + 2 * i)) \
  X(one_then_another, for (; i < n && b[i] > 30; i++) s++; for (; i < n + k; i++) h[i] = s) \
  X(nested, for (; i < k; i++) for (int j = i; j < n; j++) w[i * n + j] += b[j] + b[j - k]) \
  X(rows, for (i = 4; i > -k; i -= 2) for (int j = 0; j < n; j++) s = s * 3 + b[(i + 1) * n + j] + h[i * 7 - j]) \
  X(rows_left_early, for (; i < k; i++) { int j = 0; while (b[i * n + j] > 60) if (w[j++] % 16 == n) return j * i; s += j; }) \
  X(two_back_edges, for (;;) { uint32_t t = w[3 * i++]; if (t % 4 == 0) continue; s += t; if (i > n) break; }) \
  X(early_return, if (n < 2) return b[n]; touch(w + n); if (k == 1) return 7; touch(w + k); s = n)

LOOPS(DEFINE)

static const struct { const char *name; uint32_t (*optimised) PARAMETERS, (*plain) PARAMETERS; } loops[] = {LOOPS(LIST)};
static Memory start, ours, theirs;

int main(void) {
  uint32_t state = 1;
  for (size_t i = 0; i < sizeof start; i++) ((uint8_t *)&start)[i] = (state = state * 1664525 + 1013904223) >> 24;
  for (size_t which = 0; which < sizeof loops / sizeof *loops; which++) {
    ours = theirs = start;
    for (int n = 0; n <= MOST; n++)
      for (int k = 1; k <= 4; k++) {
        uint32_t got = loops[which].optimised(ours.bytes + MIDDLE, ours.halves + MIDDLE, ours.words + MIDDLE, n, k);
        uint32_t wanted = loops[which].plain(theirs.bytes + MIDDLE, theirs.halves + MIDDLE, theirs.words + MIDDLE, n, k);
        if (got != wanted || memcmp(&ours, &theirs, sizeof ours)) return printf("%s %d %d\n", loops[which].name, n, k);
      }
  }
  DONE;
}
