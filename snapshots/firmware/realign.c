/* Enters a handler with a stack that is only aligned to a word, as a Cortex-M may. */
#include <stdint.h>
#include <stdio.h>

static volatile int length = 3;

__attribute__((noinline)) static void report(void *first, void *second, int a, int b, long long on_stack) {
  printf("%d %d %d\n", (int)((uintptr_t)first % 8), (int)((uintptr_t)second % 8), (int)on_stack);
}

__attribute__((interrupt("IRQ"))) void handler(void) {
  volatile uint64_t fixed = 5;
  uint64_t growing[length];
  report((void *)&fixed, growing, 0, 0, fixed);
}

/* Gives how far the handler has left the stack pointer moved. */
__attribute__((naked)) static int enter(int misalignment) {
  __asm__("push {r4, r5, r6, lr}\n mov r5, sp\n subs r4, r5, r0\n mov sp, r4\n bl handler\n"
          "mov r0, sp\n subs r0, r0, r4\n mov sp, r5\n pop {r4, r5, r6, pc}");
}

int main(void) { return enter(0) | enter(4); }
