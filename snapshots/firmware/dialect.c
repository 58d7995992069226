/* What SDKs reach beyond standard C. */
#include "../programs/check.h"

/* ---- Assembly that lays claim to the registers of the frame, and assembly that jumps */

#if __arm__
#define BASE "r6"
#define FRAME "r7"
#define CLEAR(r) "movs " r ", #0"
#define IF_ZERO "cmp %0, #0\n beq "
#elif __aarch64__
#define BASE "x19"
#define FRAME "x29"
#define CLEAR(r) "mov " r ", #0"
#define IF_ZERO "cbz %w0, "
#elif __riscv
#define BASE "s1"
#define FRAME "s0"
#define CLEAR(r) "li " r ", 0"
#define IF_ZERO "beqz %0, "
#else
#define BASE "$23"
#define FRAME "$30"
#define CLEAR(r) "li " r ", 0"
#define IF_ZERO "beqz %0, "
#endif

APART static int loses_its_pointers(int length) {
  _Alignas(64) volatile int aligned = 7;
  volatile char array[length];
  array[0] = 1;
  void *volatile frame = __builtin_frame_address(0);
  __asm__ volatile(CLEAR(BASE) "\n" CLEAR(FRAME) ::: BASE, FRAME, "cc", "memory");
  return aligned + array[0] + (frame == __builtin_frame_address(0));
}

APART static int rounds_until_zero(int count, int early) {
  int rounds = 0;
  for (;; rounds++, count--) {
    __asm__ goto(IF_ZERO "%l[done]" : "+r"(count) : : "cc" : done);
    __asm__ goto(IF_ZERO "%l1" : : "r"(early - rounds) : "cc" : cut_short, done);
  }
cut_short:
  return -rounds;
done:
  return rounds + count;
}

/* ---- Conventions */

#if __aarch64__
APART static int spoils(int x) {
  __asm__ volatile(".irp n, 9,10,11,12,13,14,15\n mov x\\n, #0\n .endr" ::: "x9", "x10", "x11", "x12", "x13", "x14", "x15");
  return x;
}
__attribute__((preserve_most, noinline, used)) int keeps_most(int x) { return spoils(x) + 1; }
static int is_kept(void) {
  register long x0 __asm__("x0") = 4, x9 __asm__("x9") = 9, x15 __asm__("x15") = 15;
  __asm__ volatile("bl keeps_most" : "+r"(x0), "+r"(x9), "+r"(x15)
                   : : "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x16", "x17", "x18", "x30", "cc", "memory");
  return x0 + x9 + x15 == 29 && keeps_most(1) == 2;
}
#else
static int is_kept(void) { return 1; }
#endif

/* ---- Numbers */

static void fixed_point(void) {
  _Accum product = UNKNOWN(2.5k) * UNKNOWN(-1.25k);
  CHECK(product == -3.125k && UNKNOWN(1.0k) / UNKNOWN(4.0k) == 0.25k);
  _Sat _Accum large = UNKNOWN(30000.0k), most = large * large;
  _Sat unsigned _Fract part = UNKNOWN(0.5ur);
  CHECK(most > 65535.0k && large * -large < -65535.0k && part * part == 0.25ur && part / 0.25ur > 0.99ur);
}

#define HAS_BRAIN_FLOATS (__ARM_FP || __aarch64__ || __riscv)
#if HAS_BRAIN_FLOATS
static uint16_t bits_of(__bf16 value) { return __builtin_bit_cast(uint16_t, value); }
static void brain_floats(void) {
  CHECK(bits_of(UNKNOWN(1.00390625f)) == 0x3f80 && bits_of(UNKNOWN(1.01171875f)) == 0x3f82);
  CHECK(bits_of(UNKNOWN(1.00390625 + 0x1p-40)) == 0x3f81 && bits_of(UNKNOWN(1.01171875 - 0x1p-40)) == 0x3f81);
  CHECK((bits_of(UNKNOWN(__builtin_bit_cast(float, 0x7fffffff))) & 0x7fff) == 0x7fff);
  volatile __bf16 stored = UNKNOWN(-2.5f), sum = stored + stored;
  CHECK((float)stored == -2.5f && (double)sum == -5 && sum < stored);
}
#endif

/* The modes are numbered as `FLT_ROUNDS` has them. */
enum { NEAREST = 1, UPWARD = 2 };
#if __aarch64__
#define SET_MODE(mode) __asm__ volatile("msr fpcr, %0" ::"r"((mode - 1L) << 22))
#define STATUS(was) __asm__ volatile("mrs %0, fpsr\n msr fpsr, xzr" : "=r"(was))
enum { INVALID = 1 };
#elif __ARM_FP
#define SET_MODE(mode) __builtin_set_flt_rounds(mode)
#define STATUS(was) __builtin_arm_set_fpscr((was = __builtin_arm_get_fpscr()) & ~31)
enum { INVALID = 1 };
#elif __riscv_flen
#define SET_MODE(mode) __asm__ volatile("fsrm %0" ::"r"(mode == UPWARD ? 3 : 0))
#define STATUS(was) __asm__ volatile("fsflags %0, zero" : "=r"(was))
enum { INVALID = 16 };
#endif

#ifdef SET_MODE
APART static float rounded(float x) { return __builtin_rintf(x) + __builtin_nearbyintf(x); }

#pragma STDC FENV_ACCESS ON
APART static void environment(float one, float nan) {
  float nearest = one / 3 * 2 + 0x1p-30f;
  SET_MODE(UPWARD);
  float upward = one / 3 * 2 + 0x1p-30f, folded = 1.0f + 0x1p-30f;
  CHECK(__builtin_flt_rounds() == UPWARD && upward > nearest && folded > 1);
#if __aarch64__
  CHECK(rounded(one + 0.25f) == 4 && __builtin_lrintf(one + 0.25f) == 2);
#endif
  SET_MODE(NEAREST);

  long flags;
  STATUS(flags);
  CHECK(!__builtin_isless(nan, one) && nan != one);
  STATUS(flags);
  CHECK(!(flags & INVALID));
  CHECK(!(nan < one));
  STATUS(flags);
  CHECK(flags & INVALID);
}
#pragma STDC FENV_ACCESS OFF
#endif

int main(void) {
  __builtin_unwind_init();
  CHECK(loses_its_pointers(UNKNOWN(5)) == 9);
  CHECK(rounds_until_zero(UNKNOWN(3), 9) == 3 && rounds_until_zero(UNKNOWN(5), 2) == -2);
  CHECK(is_kept());
  fixed_point();
#if HAS_BRAIN_FLOATS
  brain_floats();
#endif
#ifdef SET_MODE
  environment(UNKNOWN(1.0f), UNKNOWN(__builtin_nanf("")));
#endif
  CHECK(__builtin_flt_rounds() == NEAREST);
  unsigned long long before = __builtin_readcyclecounter();
  CHECK(__builtin_readcyclecounter() >= before);
  DONE;
}
