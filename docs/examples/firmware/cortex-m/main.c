/* Checks each thing that firmware relies on, and says how it went. */
#include <stdatomic.h>

#include "board.h"

static bool passed = true;

static void check(const char *what, bool holds) {
  print(holds ? "ok    " : "WRONG ");
  print(what);
  print("\n");
  passed &= holds;
}

static volatile unsigned constructed;
__attribute__((constructor)) static void last(void) { constructed = constructed * 10 + 3; }
__attribute__((constructor(200))) static void second(void) { constructed = constructed * 10 + 2; }
__attribute__((constructor(101))) static void first(void) { constructed = constructed * 10 + 1; }

/* RAM is beyond the reach of a call, so the linker puts a veneer on the way there and back. */
__attribute__((noinline)) unsigned in_flash(unsigned x) { return x * x; }
__attribute__((noinline, section(".ramfunc"))) unsigned in_ram(unsigned x) { return in_flash(x) + 1; }

__attribute__((noinline)) float blend(float a, float b, float share) { return a + (b - a) * share; }

static volatile unsigned twelve = 12, ticks, misaligned_ticks;
static atomic_uint added, exchanged, finished;
static unsigned rounds[THREADS];
static bool floats_kept[THREADS];

__attribute__((interrupt)) void SysTick_Handler(void) {
  uintptr_t stack;
  __asm__ volatile("mov %0, sp" : "=r"(stack));
  misaligned_ticks += stack % 8 != 0;
  ticks++;
  atomic_fetch_add(&added, 1);
  request_switch();
}

/* Both threads update the same counters while the timer takes the core from one to the other. */
static void work(int number) {
  float sum = number, step = blend(1, 3, number);
  unsigned count = 0;
  for (; ticks < 40 && count < 1000000; count++) {
    atomic_fetch_add(&added, 1);
    unsigned seen = atomic_load_explicit(&exchanged, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&exchanged, &seen, seen + 1)) {}
    sum += step;
    if (count == 100) yield();
  }
  rounds[number] = count;
  floats_kept[number] = sum == number + count * (1 + 2 * number);
  while (ticks < 40) yield();
  if (atomic_fetch_add(&finished, 1) + 1 < THREADS) {
    for (;;) yield();
  }

  __asm__ volatile("cpsid i" ::: "memory");
  check("SysTick, on an aligned stack", misaligned_ticks == 0);
  check("context switches", switches >= THREADS && __builtin_arm_rsr("control") & 2);
  check("atomic addition", atomic_load(&added) == rounds[0] + rounds[1] + ticks);
  check("compare and exchange", atomic_load(&exchanged) == rounds[0] + rounds[1]);
  check("floats across switches", floats_kept[0] && floats_kept[1]);
  finish(passed);
}

int main(void) {
  check("initialised data", twelve == 12 && ticks == 0);
  check("constructors, by priority", constructed == 123);
  void (*const volatile *table)(void) = vectors;
  check("weak aliases", table[2] == Default_Handler && table[15] != Default_Handler && (uintptr_t)table[2] & 1);
  check("a function in RAM", (uintptr_t)in_ram >= 0x20000000 && in_ram(twelve) == 145);
  check("floats", blend(twelve, 20, 0.25f) == 14);
  for (int number = 0; number < THREADS; number++) create_thread(number, work);
  start_threads();
}
