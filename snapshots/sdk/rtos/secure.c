/* The secure side on QEMU's mps2-an505: gives half of the memory away, starts the kernel there, and serves its tasks. */
#include <arm_cmse.h>

#define WORD(address) (*(volatile unsigned *)(address))
#define NON_SECURE 0x00200000
#define VENEERS 0x10100000

typedef unsigned __attribute__((cmse_nonsecure_call)) Outside(unsigned);

__attribute__((cmse_nonsecure_entry)) unsigned secure_triple(unsigned number, Outside *twice) {
  return cmse_nsfptr_create(twice)(number) + number;
}

static void attribute(int region, unsigned start, unsigned last, unsigned is_callable) {
  WORD(0xe000edd8) = region, WORD(0xe000eddc) = start, WORD(0xe000ede0) = (last & ~31) | is_callable << 1 | 1;
}

int main(void) {
  unsigned word_covers = 32 << (WORD(0x58007014) + 5);
  for (unsigned at = NON_SECURE; at < 2 * NON_SECURE; at += word_covers)
    WORD(0x58007018) = at / word_covers, WORD(0x5800701c) = ~0u;
  attribute(0, NON_SECURE, 2 * NON_SECURE - 1, 0);
  attribute(1, VENEERS, VENEERS + 0xff, 1);
  WORD(0x50080014) = 1, WORD(0xe000edd0) = 1; /* NSCCFG and SAU_CTRL */
  WORD(0xe000ed8c) = 0xc00, WORD(0xe002ed88) = 0xf << 20; /* Floats for the other side */
  WORD(0xe002ed08) = NON_SECURE; /* Its vectors */
  __asm__ volatile("dsb\n isb" ::: "memory");
  __asm__ volatile("msr msp_ns, %0" ::"r"(WORD(NON_SECURE)));
  return cmse_nsfptr_create((Outside *)WORD(NON_SECURE + 4))(0);
}
