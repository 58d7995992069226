/* Overruns a buffer by more and more, until the stack protector notices. */
#include <stdio.h>
#include <stdlib.h>
#include <stdint.h>

uintptr_t __stack_chk_guard = (uintptr_t)0x5aa5c33c96696996;
static volatile int length;

void __stack_chk_fail(void) {
  puts(length > 24 && length <= 64 ? "caught" : "wrongly caught");
  exit(0);
}

__attribute__((noinline)) static int fill(volatile char *buffer) {
  for (int at = 0; at < length; at++) buffer[at] = 1;
  return buffer[0];
}

__attribute__((noinline)) static int victim(void) {
  volatile int other = 5;
  char buffer[24];
  return fill(buffer) + other;
}

int main(void) {
  for (length = 1; length <= 64; length++)
    if (victim() != 6) return puts("a neighbour was overwritten"), 1;
  return puts("not caught"), 1;
}
