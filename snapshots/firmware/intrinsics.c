/* Prints what the intrinsics of arm_acle.h give, as far as the core has them. */
#include <arm_acle.h>
#include <stdio.h>

static volatile uint32_t values[] = {0, 1, -1u, 0x7fffffff, 0x80000000, 0x80008000, 0x7f80ff01, 0x12345678, 0xfedc7fff, 200};
enum { COUNT = sizeof values / sizeof *values };

#define SHOW(expression)                                                                           \
  {                                                                                                \
    uint64_t hash = 0;                                                                             \
    for (int i = 0; i < COUNT * COUNT; i++) {                                                      \
      uint32_t a = values[i / COUNT], b = values[i % COUNT], c = values[i * 7 % COUNT];            \
      hash = hash * 1000003 + (expression);                                                        \
    }                                                                                              \
    printf("%s %08x%08x\n", #expression, (unsigned)(hash >> 32), (unsigned)hash);                  \
  }
#define TWO(name) SHOW(__##name(a, b))
#define THREE(name) SHOW(__##name(a, b, c))
#define LONG(name) SHOW(__##name(a, b, (int64_t)c << 32 | a))
#define SELECTS(name) SHOW(({ uint32_t sum = __##name(a, b); sum + 3 * __sel(b, c); }))
#define LANES(DO, kind) DO(kind##add8) DO(kind##add16) DO(kind##asx) DO(kind##sub8) DO(kind##sub16) DO(kind##sax)

register char *stack __asm__("sp");

int main(void) {
  __nop(), __yield(), __sev(), __wfe(), __dmb(15), __dsb(15), __isb(15), __pld(values);
  SHOW(__cls(a)) SHOW(__clsll((uint64_t)a << 32 | b)) SHOW(__clz(a)) SHOW(__rbit(a)) SHOW(__rev16(a)) SHOW(__revsh(a))
  SHOW(__ror(a, b)) SHOW((char *)&hash >= stack)
#if __ARM_FEATURE_LDREX
  static uint32_t word;
  static int8_t byte;
  static uint16_t half;
#define EXCLUSIVE(place) SHOW(({ while (__builtin_arm_strex(__builtin_arm_ldrex(&place) + a, &place)) {} place; }))
  EXCLUSIVE(word) EXCLUSIVE(byte) EXCLUSIVE(half)
  SHOW((__builtin_arm_ldrex(&word), __builtin_arm_clrex(), __builtin_arm_strex(a, &word)))
#endif
#ifdef __aarch64__
  SHOW((__arm_wsr64("fpcr", a & 0x400000), __arm_rsr64("FPCR") + __arm_rsr64("3:3:4:4:0")))
#else
  SHOW((__arm_wsr("primask", a), __arm_rsr("PRIMASK"))) SHOW((__arm_wsr("psp", a), __arm_rsr("psp") + __arm_rsr("ipsr")))
#endif
#if __ARM_FEATURE_SAT
  SHOW(__ssat(a, 1)) SHOW(__ssat(a, 9)) SHOW(__ssat(a, 32)) SHOW(__usat(a, 0)) SHOW(__usat(a, 31))
  SHOW((__arm_wsr("basepri", a), __arm_rsr("basepri")))
#endif
#if __ARM_FEATURE_SIMD32
  TWO(qadd) TWO(qsub) SHOW(__qdbl(a)) SHOW(__ssat16(a, 5)) SHOW(__ssat16(a, 16)) SHOW(__usat16(a, 0)) SHOW(__usat16(a, 15))
  TWO(smulbb) TWO(smulbt) TWO(smultb) TWO(smultt) TWO(smulwb) TWO(smulwt)
  THREE(smlabb) THREE(smlabt) THREE(smlatb) THREE(smlatt) THREE(smlawb) THREE(smlawt)
  TWO(sxtab16) TWO(uxtab16) SHOW(__sxtb16(a)) SHOW(__uxtb16(a)) TWO(usad8) THREE(usada8)
  LANES(SELECTS, s) LANES(SELECTS, u) LANES(TWO, q) LANES(TWO, uq) LANES(TWO, sh) LANES(TWO, uh)
  TWO(smuad) TWO(smuadx) TWO(smusd) TWO(smusdx) THREE(smlad) THREE(smladx) THREE(smlsd) THREE(smlsdx)
  LONG(smlald) LONG(smlaldx) LONG(smlsld) LONG(smlsldx)
#endif
#if __ARM_FP && !defined(__aarch64__)
  SHOW((__builtin_arm_set_fpscr(a & 0xc00000), __builtin_arm_get_fpscr() + __arm_rsr("fpscr")))
#endif
}
