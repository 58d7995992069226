/* Starts a program that QEMU has loaded into RAM, and ends it by semihosting. */
#include "board.h"

extern char stack_top[];
int main(void);

void _exit(int status) {
  long block[] = {0x20026, status};
#ifdef __riscv
  __asm__ volatile("li a0, 0x20\n mv a1, %0\n .option push\n .option norvc\n .balign 16\n"
                   "slli zero, zero, 0x1f\n ebreak\n srai zero, zero, 7\n .option pop" ::"r"(block) : "a0", "a1", "memory");
#else
  __asm__ volatile("movs r0, #0x20\n mov r1, %0\n bkpt 0xab" ::"r"(block) : "r0", "r1", "memory");
#endif
  for (;;) {}
}

#ifdef __riscv
__attribute__((naked, section(".vectors"))) void _start(void) { __asm__("la sp, stack_top\n call main\n tail _exit"); }
#else
void _start(void) {
  *(volatile int *)0xe000ed88 = 0xf << 20; /* CPACR: floats may be used. */
  __asm__ volatile("dsb\n isb");
  _exit(main());
}

void fault(void) { _exit(255); }
#define HANDLER(name) void name(void) __attribute__((weak, alias("fault")));
HANDLER(SVC_Handler) HANDLER(PendSV_Handler) HANDLER(SysTick_Handler)
__attribute__((used, section(".vectors"))) static void *const vectors[] = {
    stack_top, _start, fault, fault, fault, fault, fault, fault, [11] = SVC_Handler, [14] = PendSV_Handler, SysTick_Handler};
#endif
