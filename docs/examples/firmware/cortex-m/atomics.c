/* The atomic operations of a core without exclusive accesses, which masks interrupts instead. */
#include "board.h"

#ifndef __ARM_FEATURE_LDREX
static uint32_t mask_interrupts(void) {
  uint32_t before = __builtin_arm_rsr("primask");
  __asm__ volatile("cpsid i" ::: "memory");
  return before;
}

uint32_t load(volatile uint32_t *place, int order) __asm__("__atomic_load_4");
uint32_t load(volatile uint32_t *place, int order) { return *place; }

uint32_t fetch_add(volatile uint32_t *place, uint32_t value, int order) __asm__("__atomic_fetch_add_4");
uint32_t fetch_add(volatile uint32_t *place, uint32_t value, int order) {
  uint32_t before = mask_interrupts(), old = *place;
  *place = old + value;
  __builtin_arm_wsr("primask", before);
  return old;
}

bool exchange(volatile uint32_t *place, uint32_t *expected, uint32_t value, int success, int failure)
    __asm__("__atomic_compare_exchange_4");
bool exchange(volatile uint32_t *place, uint32_t *expected, uint32_t value, int success, int failure) {
  uint32_t before = mask_interrupts(), old = *place;
  bool equal = old == *expected;
  if (equal) *place = value;
  __builtin_arm_wsr("primask", before);
  *expected = old;
  return equal;
}
#endif
