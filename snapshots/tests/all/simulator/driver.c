/* Runs each case on many states of the registers, and prints a line with a hash of what it left in them and in memory. */
#include <stdint.h>

int putchar(int);

enum { POOL = 512, RUNS = 20, SCRATCH = 104 };

extern void (*const cases[])(void);
extern const int state_words, first_float_word;
void probe(void (*)(void), const uint32_t *from);

_Alignas(16) uint32_t state[256], scratch[SCRATCH];
static _Alignas(16) uint32_t pool[POOL + 256];

static const uint64_t edges[] = {
    0, 0, 1, 2, 31, 32, 33, 63, 64, 0x100, 0x7f80, 0x7fff8000, 0x7fffffff, 0x80000000, 0xffffffff,
    -1ull, -1ull, 1ull << 63, 0x8000000080000000, 0x0000000100000001, 0x3f8000003f800000, 0xbfc0000040200000,
    0x3ff0000000000000, 0xc004000000000000, 0x41e0000000000000, 0x4f000000cf000001, 0x7f800000ff800000,
};

static uint32_t random_word(void) {
  static uint32_t seed = 1;
  seed ^= seed << 13, seed ^= seed >> 17;
  return seed ^= seed << 5;
}

static uint32_t mixed(uint32_t hash, uint32_t word) { return ((hash << 7 | hash >> 25) ^ word) * 0x9e3779b1; }

int main(void) {
  for (int i = 0; i < POOL + 256; i += 2) {
    uint64_t edge = edges[random_word() % (sizeof edges / sizeof *edges)];
    int is_edge = random_word() % 3;
    pool[i] = is_edge ? edge : random_word();
    pool[i + 1] = is_edge ? edge >> 32 : random_word();
  }
  for (void (*const *each)(void) = cases; *each; each++) {
    uint32_t hash = 0, *contents = pool + random_word() % POOL;
    for (int i = 0; i < SCRATCH; i++) scratch[i] = contents[i];
    for (int run = 0; run < RUNS; run++) {
      probe(*each, pool + random_word() % POOL / 4 * 4);
      /* A meaning does not say which NaN comes out, so each single or double one counts alike. */
      for (int i = first_float_word; i < state_words; i += 2) {
        if (state[i + 1] << 1 >= 0xffe00000) state[i] = sizeof(void *) == 8 ? 0 : state[i];
        for (int half = i; half < i + 2; half++) state[half] = state[half] << 1 > 0xff000000 ? -1 : state[half];
      }
      for (int i = 0; i < state_words; i++) hash = mixed(hash, state[i]);
    }
    for (int i = 0; i < SCRATCH; i++) hash = mixed(hash, scratch[i]);
    for (int shift = 0; shift < 32; shift += 4) putchar('a' + (hash >> shift & 15));
    putchar('\n');
  }
}
