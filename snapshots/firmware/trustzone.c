/* Both sides of TrustZone on QEMU's mps2-an505. Secure code fills every register and flag with a secret, and then
   returns to the non-secure side, or calls it. That side writes down all that it can see. */
#include <arm_cmse.h>
#include <stdint.h>

#define WORD(address) (*(volatile uint32_t *)(address))
#define SECRET 0x5ec2e700
#define SECURE_ALIAS 0x10000000
#define NON_SECURE 0x00200000
#define SEEN ((volatile uint32_t *)0x00280000)
enum { APSR = 13, FPSCR = 14, FLOATS = 15, WORDS = 47 };

static void stop(long status) {
  register long operation __asm__("r0") = 0x20;
  register long *block __asm__("r1") = (long[]){0x20026, status};
  __asm__ volatile("bkpt 0xab" ::"r"(operation), "r"(block) : "memory");
}
#define CHECK(condition) ((condition) ? (void)0 : stop(__LINE__))

/* ---- The non-secure side, which runs at its other alias. */

__asm__(".pushsection .non_secure, \"ax\"\n"
        ".macro look\n"
        "  push {r0-r7}\n mrs r0, apsr\n ldr r7, =0x00280000\n str r0, [r7, #52]\n"
        "  .irp n, 0,1,2,3,4,5,6,7\n pop {r0}\n str r0, [r7, #4*\\n]\n .endr\n"
        "  .irp n, 8,9,10,11,12\n mov r0, r\\n\n str r0, [r7, #4*\\n]\n .endr\n"
        /* As numbers, since the secure side may be built without floats: vmrs r0, fpscr; vstmia r7, {s0-s31}. */
        "  .inst.w 0xeef10a10\n str r0, [r7, #56]\n adds r7, #60\n .inst.w 0xec870a20\n"
        ".endm\n"
        ".thumb_func\n called: look\n movs r4, #0\n mov r8, r4\n movs r0, #0x55\n lsls r0, #4\n bx lr\n"
        ".thumb_func\n calls_in: push {r4, lr}\n mov r1, r0\n movs r0, #0x7f\n lsls r0, #4\n blx r1\n look\n pop {r4, pc}\n"
        ".ltorg\n .popsection");
extern char called[], calls_in[];

/* ---- The secure side */

#if __ARM_FP
#define EACH_FLOAT(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define FILL(n) "vmov d" #n ", r0, r0\n"
#define NAME(n) , "d" #n
#define FILL_FLOATS EACH_FLOAT(FILL) "ldr r1, =0xf000009f\n vmsr fpscr, r1\n"
#define FLOAT_NAMES EACH_FLOAT(NAME)
#else
#define FILL_FLOATS
#define FLOAT_NAMES
#endif

#define LEAVE_SECRETS()                                                                                              \
  __asm__ volatile("ldr r0, =%c0\n" FILL_FLOATS "ldr r1, =0xf8000000\n msr apsr_nzcvq, r1\n"                          \
                   ".irp n, 1,2,3,4,5,6,8,9,10,11,12\n mov r\\n, r0\n .endr\n b 1f\n .ltorg\n 1:" ::"i"(SECRET)       \
                   : "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r9", "r10", "r11", "r12", "cc" FLOAT_NAMES)

static volatile uint32_t received, secret = SECRET | 9;

__attribute__((cmse_nonsecure_entry)) uint8_t entry(uint8_t narrow) {
  received = narrow;
  LEAVE_SECRETS();
  return secret;
}

typedef uint8_t __attribute__((cmse_nonsecure_call)) Outside(uintptr_t);
#define OUTSIDE(code) ((Outside *)((uintptr_t)code - SECURE_ALIAS))

static void check_all_seen(void) {
  for (int word = 0; word < WORDS; word++) CHECK(SEEN[word] >> 8 != SECRET >> 8);
  CHECK((SEEN[APSR] & 0xf8000000) == 0);
  CHECK((SEEN[FPSCR] & 0xf000009f) == 0);
  for (int word = 0; word < WORDS; word++) SEEN[word] = SECRET;
}

__attribute__((noinline)) static void try_both_ways(void) {
  uint32_t kept = secret, other = secret + 1;
  LEAVE_SECRETS();
  /* The other side has left bits above its result, and has not kept the registers that a callee should. */
  CHECK(OUTSIDE(called)(7) == 0x50);
  CHECK(SEEN[0] == 7 && kept == secret && other == secret + 1);
  check_all_seen();

  extern char __veneers[];
  OUTSIDE(calls_in)((uintptr_t)__veneers | 1);
  CHECK(SEEN[0] == 9 && received == 0xf0);
  check_all_seen();
}

static void protect(int region, uint32_t start, uint32_t last, uint32_t callable) {
  WORD(0xe000edd8) = region, WORD(0xe000eddc) = start, WORD(0xe000ede0) = (last & ~31) | callable << 1 | 1;
}

__attribute__((noinline)) static void divide_memory(void) {
  /* The memory's own controller gives its upper half away. */
  uint32_t word_covers = 32 << (WORD(0x58007014) + 5);
  for (uint32_t at = NON_SECURE; at < 2 * NON_SECURE; at += word_covers)
    WORD(0x58007018) = at / word_covers, WORD(0x5800701c) = ~0u;
  protect(0, NON_SECURE, 2 * NON_SECURE - 1, 0);
  protect(1, 0x10100000, 0x101000ff, 1);
  WORD(0x50080014) = 1; /* NSCCFG: code may be callable. */
  WORD(0xe000edd0) = 1;
  __asm__ volatile("msr msp_ns, %0\n dsb\n isb" ::"r"(2 * NON_SECURE - 64) : "memory");
}

void _start(void) {
  /* Both sides may use floats, and the secure side's are secret. */
  WORD(0xe000ed88) = WORD(0xe002ed88) = 0xf << 20, WORD(0xe000ed8c) = 0xc00, WORD(0xe000ef34) |= 1 << 26;
  divide_memory();
  try_both_ways();
  stop(0);
}

static void fault(void) { stop(255); }
__attribute__((used, section(".vectors"))) static void *const vectors[] = {(void *)0x100f0000, _start, fault, fault};
