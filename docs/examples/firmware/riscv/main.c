/* Takes timer interrupts on QEMU's virt board, and checks that its handlers leave every register as it was. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FINISHER (*(volatile uint32_t *)0x100000)
#define MTIMECMP (*(volatile uint64_t *)0x2004000)
#define MTIME (*(volatile uint64_t *)0x200bff8)
#define UART (*(volatile uint8_t *)0x10000000)
#define HANDLER __attribute__((interrupt("machine"), aligned(4))) static void

static bool passed = true;
atomic_uint ticks;

static void print(const char *text) {
  while (*text) UART = *text++;
}

static void check(const char *what, bool holds) {
  print(holds ? "ok    " : "WRONG ");
  print(what);
  print("\n");
  passed &= holds;
}

__attribute__((always_inline)) static inline void tick(void) {
  uintptr_t cause;
  __asm__ volatile("csrr %0, mcause" : "=r"(cause));
  passed &= (intptr_t)cause < 0 && cause << 1 == 7 << 1;
  MTIMECMP = MTIME + 5000;
  atomic_fetch_add(&ticks, 1);
}

#define EACH_TEMPORARY(text) ".irp register, t0,t1,t2,t3,t4,t5,t6,a2,a3,a4,a5,a6,a7\n" text "\n.endr\n"

__attribute__((naked)) static void use_every_temporary(void) { __asm__(EACH_TEMPORARY("li \\register, 0") "ret"); }

HANDLER leaf(void) { tick(); }

HANDLER calling(void) {
  tick();
  use_every_temporary();
}

HANDLER with_large_frame(void) {
  volatile char buffer[9000];
  buffer[0] = buffer[8999] = 1;
  tick();
}

/* Fills the temporaries, waits until `ticks` reaches `until`, and says whether they still hold the same. */
__attribute__((naked)) static bool survives(unsigned until) {
  __asm__(EACH_TEMPORARY("addi \\register, sp, 1")
          "1: la a1, ticks\n"
          "   lw a1, 0(a1)\n"
          "   bltu a1, a0, 1b\n"
          "   addi a1, sp, 1\n"
          "   li a0, 0\n"
          EACH_TEMPORARY("bne \\register, a1, 2f")
          "   li a0, 1\n"
          "2: ret");
}

static bool runs(void (*handler)(void)) {
  __asm__ volatile("csrw mtvec, %0\n csrs mie, %1\n csrsi mstatus, 8" : : "r"(handler), "r"(1 << 7) : "memory");
  return survives(ticks + 4);
}

__attribute__((used)) static void start(void) {
  check("a handler that calls nothing", runs(leaf));
  check("a handler that calls", runs(calling));
  check("a handler with a large frame", runs(with_large_frame));
  print(passed ? "all passed\n" : "FAILED\n");
  for (;;) FINISHER = passed ? 0x5555 : 0x13333;
}

/* QEMU loads the image into RAM that is already clear. */
__attribute__((naked, section(".entry"))) void _start(void) { __asm__("la sp, stack_top\n j start"); }
