/* From reset to main, and a console by semihosting. */
#include "board.h"

extern uint32_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
extern void (*const init_array_start[])(void), (*const init_array_end[])(void);
extern char stack_top[];
int main(void);

static void semihost(uint32_t operation, const void *argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { semihost(0x04, text); }

void finish(bool passed) {
  print(passed ? "all passed\n" : "FAILED\n");
  const uint32_t status[] = {0x20026, !passed};
  for (;;) semihost(0x20, status);
}

void Reset_Handler(void) {
#ifdef __ARM_FP
  CPACR |= 0xf << 20;
  __builtin_arm_dsb(15);
  __builtin_arm_isb(15);
#endif
  for (uint32_t *from = data_image, *to = data_start; to < data_end;) *to++ = *from++;
  for (uint32_t *to = bss_start; to < bss_end;) *to++ = 0;
  for (void (*const *constructor)(void) = init_array_start; constructor < init_array_end; constructor++) (*constructor)();
  finish(main() == 0);
}

void Default_Handler(void) {
  print("unexpected exception\n");
  finish(false);
}

#define HANDLER(name) void name(void) __attribute__((weak, alias("Default_Handler")))
HANDLER(NMI_Handler);
HANDLER(HardFault_Handler);
HANDLER(SVC_Handler);
HANDLER(PendSV_Handler);
HANDLER(SysTick_Handler);

__attribute__((used, section(".vectors"))) void (*const vectors[16])(void) = {
    (void (*)(void))stack_top, Reset_Handler, NMI_Handler, HardFault_Handler,
    [11] = SVC_Handler, [14] = PendSV_Handler, [15] = SysTick_Handler,
};
