/* Threads that take turns. SVC starts them and yields, and PendSV switches between them. */
#include "board.h"

/* What a thread leaves on its stack: first what PendSV saves, then what the core does. */
struct context {
  uint32_t r4_to_r11[8], exception_return;
  uint32_t r0, r1, r2, r3, r12, lr, pc, xpsr;
};

static uint64_t stacks[THREADS][192];
static struct context *contexts[THREADS];
static int running = -1;
volatile unsigned switches;

void create_thread(int number, void (*entry)(int)) {
  struct context *context = contexts[number] = (struct context *)(&stacks[number] + 1) - 1;
  context->exception_return = 0xfffffffd; /* To a thread, on the process stack. */
  context->r0 = number;
  context->lr = (uintptr_t)Default_Handler;
  context->pc = (uintptr_t)entry & ~1;
  context->xpsr = 1 << 24;
}

void request_switch(void) { ICSR = 1 << 28; }

void start_threads(void) {
  static uint64_t discarded[16]; /* For the context of `main`, which the first switch saves. */
  __builtin_arm_wsr("psp", (uintptr_t)(&discarded + 1));
  SHPR3 |= 0xff << 16; /* PendSV waits for every other handler. */
  __asm__ volatile("svc 0" ::: "memory");
  finish(false);
}

__attribute__((used)) static void serve(const uint32_t *stacked) {
  uint8_t number = ((const uint8_t *)stacked[6])[-2];
  if (number == 0) {
    SYST_RVR = 8000;
    SYST_CVR = 0;
    SYST_CSR = 7;
  }
  request_switch();
}

__attribute__((naked)) void SVC_Handler(void) {
  __asm__("   mrs r0, msp\n"
          "   mov r1, lr\n"
          "   lsls r1, r1, #29\n"
          "   bpl 1f\n"
          "   mrs r0, psp\n"
          "1: ldr r1, =serve\n"
          "   bx r1\n"
          "   .ltorg");
}

__attribute__((used)) static struct context *choose(struct context *left) {
  if (running >= 0) contexts[running] = left;
  running = (running + 1) % THREADS;
  switches++;
  return contexts[running];
}

/* Armv6-M can only store the low registers, so the others go through them on every core. */
__attribute__((naked)) void PendSV_Handler(void) {
  __asm__("mrs r0, psp\n"
#ifdef __ARM_FP
          "tst lr, #16\n it eq\n vstmdbeq r0!, {s16-s31}\n"
#endif
          "subs r0, #36\n mov r1, r0\n stmia r1!, {r4-r7}\n"
          "mov r3, r8\n mov r4, r9\n mov r5, r10\n mov r6, r11\n mov r7, lr\n stmia r1!, {r3-r7}\n"
          "bl choose\n"
          "mov r1, r0\n adds r0, #16\n ldmia r0!, {r3-r7}\n"
          "mov r8, r3\n mov r9, r4\n mov r10, r5\n mov r11, r6\n mov lr, r7\n ldmia r1!, {r4-r7}\n"
#ifdef __ARM_FP
          "tst lr, #16\n it eq\n vldmiaeq r0!, {s16-s31}\n"
#endif
          "msr psp, r0\n bx lr");
}
