// What the drivers feed their libraries, and how they show that the work was done.

#include <stddef.h>
#include <stdint.h>

extern volatile char __tdlc_host;

// picolibc's asks a system register that the simulator does not have.
#if defined SIMULATED && defined __aarch64__
__attribute__((no_builtin)) void *memset(void *to, int byte, size_t size) {
  char *at = to;
  for (; size >= 8; size -= 8, at += 8) __builtin_memset(at, byte, 8);
  while (size--) *at++ = byte;
  return to;
}
#endif

// Words in a fixed random order: text that compresses about as well as prose.
static inline void fill_with_text(unsigned char *text, size_t size) {
  static const char *const words[] = {"the ", "register ", "of ", "a ", "loop, ", "is ", "spilled ", "and ",
                                      "each ", "branch ", "0x1f ", "takes ", "two ", "cycles.\n", "in ", "flash "};
  uint32_t state = 1;
  for (const char *word = ""; size--; *text++ = *word++) {
    if (!*word) {
      state = state * 1664525 + 1013904223;
      word = words[state >> 28];
    }
  }
}

// Every compiler's build must print the same.
static inline void show(uint32_t value) {
  for (int shift = 28; shift >= 0; shift -= 4) __tdlc_host = "0123456789abcdef"[value >> shift & 15];
  __tdlc_host = '\n';
}
