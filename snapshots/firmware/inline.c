/* Inline and module assembly, as device headers and RTOS ports write it. */
#include "../programs/check.h"

uint32_t cells[4] = {10, 20, 30, 40};

/* A macro, a constant and a table that the functions below use. */
__asm__(".equ ANSWER, 6 * 7\n"
        ".macro keep value\n .pushsection .rodata.kept, \"a\"\n .p2align 2\n"
        "kept: .long \\value\n .popsection\n.endm\n");
extern const uint32_t kept;

APART static void shared(void) {
  __asm__ volatile("keep ANSWER + %c0" ::"i"(1));
  CHECK(kept == 43);
}

#if defined(__arm__)

APART static uint32_t sum_of_five(uint32_t a, uint32_t b, uint32_t c, uint32_t d, uint32_t e) { return a + b + c + d + e; }

__attribute__((naked)) static uint32_t through_a_pool(void) {
  __asm__ volatile("   .syntax unified   \n"
                   "   push {r4, lr}     \n"
                   "   ldr r4, =%c0      \n" /* An operand as a literal. */
                   "   ldr r0, cellsConst\n"
                   "   LDMIA R0!, {R1-R2}\n"
                   "   adds r0, r1, r2   \n"
                   "   adds r0, r4       \n"
                   "   pop {r4, pc}      \n"
                   "   .align 4          \n"
                   "cellsConst: .word cells\n"
                   "   .ltorg            \n" ::"i"(0x12345600));
}

__asm__(".syntax unified\n.pushsection .text.twice, \"ax\", %progbits\n.global twice\n.thumb_func\n"
        "twice: lsls r0, r0, #1\n bx lr\n.size twice, . - twice\n.popsection");
uint32_t twice(uint32_t);

static void own(void) {
  uint32_t x = UNKNOWN(5u), y, mask;
  __asm__("adds %0, %1" : "+l"(x) : "I"(200) : "cc");
  __asm__("mov %0, %1" : "=h"(y) : "l"(x));
  __asm__("movs %0, %2\n adds %0, %1" : "=&l"(x) : "l"(y), "n"(3) : "cc");
  CHECK(x == 208);
  __asm__("ldr %0, %1" : "=l"(x) : "m"(cells[2]));
  __asm__("str %1, %0" : "=Q"(cells[3]) : "l"(x));
  __asm__("ldr %0, %a1" : "=l"(y) : "l"(&cells[3]) : "memory");
  CHECK(y == 30);
  __asm__("1: subs %0, #1\n bne 1b\n b 2f\n movs %0, #9\n2:" : "=l"(x) : "0"(y) : "cc");
  CHECK(x == 0);
  __asm__("ldr %0, =%1" : "=l"(x) : "i"(&cells[1]));
  CHECK(x == (uint32_t)&cells[1]);

  register uint32_t first __asm__("r0") = 21;
  __asm__ volatile("bl %1" : "+r"(first) : "i"(twice) : "r1", "r2", "r3", "r12", "lr", "cc");
  CHECK(first == 42 && UNKNOWN(&twice)(4) == 8 && through_a_pool() == 0x12345600 + 30);

  uint32_t a = UNKNOWN(1u), b = UNKNOWN(2u), c = UNKNOWN(3u), d = UNKNOWN(4u), e = UNKNOWN(5u);
  __asm__ volatile("movs r0, #0\n movs r1, #0\n movs r4, #0\n mov r8, r0" ::: "r0", "r1", "r4", "r8", "cc", "d8");
  CHECK(sum_of_five(a, b, c, d, e) == 15);

  uint64_t wide = UNKNOWN(0x100000002ull);
  __asm__("subs %0, %Q1, %R1" : "=l"(x) : "l"(wide) : "cc");
  CHECK(x == 1);

  __asm__ volatile("CPSID i\n MRS %0, PRIMASK\n cpsie i\n dsb 0xF\n isb\n dmb sy\n sev\n wfe" : "=r"(mask)::"memory");
  CHECK(mask == 1);
  if (UNKNOWN(0)) __asm__ volatile("svc %0\n bkpt 0xab\n wfi\n msr psp, %1\n msr control, %1" ::"i"(1), "r"(x));

#if __ARM_ARCH_ISA_THUMB == 2
  __asm__("add %0, %0, %1\n and %0, %0, %2\n sub %0, %0, %3\n lsl %0, %0, %4\n addw %0, %0, %5"
          : "=r"(x)
          : "I"(0xff00), "K"(~0xf0), "L"(-256), "M"(1), "J"(4000), "0"(0x1ffu));
  CHECK(x == ((((0x1ffu + 0xff00) & ~0xf0u) + 256) << 1) + 4000);
  __asm__("cmp %1, #3\n ite eq\n moveq %0, #1\n movne %0, #-2" : "=r"(x) : "r"(c) : "cc");
  CHECK(x == 1);
  do {
    __asm__ volatile("ldrex %0, %1" : "=r"(x) : "Q"(cells[0]));
    __asm__ volatile("strex %0, %2, %1" : "=&r"(y), "=Q"(cells[0]) : "r"(x + 1));
  } while (y);
  CHECK(cells[0] == 11);
  __asm__ volatile("stmfd sp!, {r4-r11}\n mov r4, #0\n ldmfd sp!, {r4-r11}\n msr basepri_max, %0" ::"r"(0));
#endif
#ifdef __ARM_FP
  float root;
  __asm__("vsqrt.f32 %0, %1" : "=t"(root) : "w"(UNKNOWN(9.0f)));
  __asm__ volatile("vpush {s16-s31}\n vstmdb sp!, {s0-s3}\n vldm sp!, {s0-s3}\n vpop {d8-d15}\n"
                   "VMRS %0, fpscr\n VMSR fpscr, %0"
                   : "=r"(x));
  CHECK(root == 3.0f);
#endif
}

#elif defined(__aarch64__)

static void own(void) {
  uint64_t x = UNKNOWN(5ul), y;
  uint32_t word;
  __asm__("add %0, %0, %1\n and %0, %0, %2\n add %0, %0, %n3" : "+r"(x) : "I"(4096), "L"(0xfffe), "J"(-2));
  CHECK(x == 4102);
  __asm__("str %w1, %0" : "=Q"(cells[0]) : "rZ"(0));
  __asm__("ldr %w0, %1" : "=r"(word) : "m"(cells[1]));
  __asm__("adrp %0, %1\n add %0, %0, :lo12:%1" : "=r"(y) : "S"(&cells[2]));
  CHECK(cells[0] == 0 && word == 20 && y == (uint64_t)&cells[2]);
  __asm__("1: ldaxr %w0, %1\n add %w0, %w0, #1\n stlxr w9, %w0, %1\n cbnz w9, 1b" : "=&r"(word), "+Q"(cells[1])::"x9");
  __asm__("ldr %0, =0x123456789abc" : "=r"(y));
  CHECK(cells[1] == 21 && y == 0x123456789abc);
  double root;
  __asm__("fsqrt %d0, %d1" : "=w"(root) : "w"(UNKNOWN(9.0)));
  __asm__ volatile("mrs %0, FPCR\n msr fpcr, %0\n dsb ish\n isb" : "=r"(y)::"memory");
  CHECK(root == 3.0);
  if (UNKNOWN(0)) __asm__ volatile("msr daifset, #2\n msr vbar_el1, %x0\n msr icc_pmr_el1, %x0\n eret" ::"rZ"(0));
}

#else

static void own(void) {
  unsigned long x = UNKNOWN(5ul), y;
  __asm__("add%i1 %0, %0, %1\n add%i2 %0, %0, %2\n slli %0, %0, %3" : "+&r"(x) : "rI"(-2), "rI"(5000), "K"(1));
  CHECK(x == 10006);
  __asm__("sw %z1, %0" : "=m"(cells[0]) : "rJ"(0));
  __asm__("amoadd.w %0, %2, %1" : "=r"(x), "+A"(cells[1]) : "r"(1));
  CHECK(cells[0] == 0 && x == 20 && cells[1] == 21);
  __asm__(".option push\n.option norelax\n la %0, %2\n.option pop\n lw %1, %2" : "=&r"(x), "=r"(y) : "S"(&cells[2]));
  CHECK(x == (unsigned long)&cells[2] && y == 30);
  __asm__("1: auipc t0, %%pcrel_hi(cells)\n sw %0, %%pcrel_lo(1b)(t0)" ::"r"(7) : "t0", "memory");
  __asm__(".insn r 0x33, 0, 0x20, %0, %1, %2" : "=r"(x) : "r"(9), "r"(2));
  __asm__("beqz %1, 1f\n .fill 1500, 4, 0x13\n li %0, 1\n1:" : "=r"(y) : "r"(0), "0"(7));
  CHECK(cells[0] == 7 && x == 7 && y == 7);
  if (UNKNOWN(0)) __asm__ volatile("csrrc %0, mstatus, %1\n csrw mtvec, %z2\n wfi\n mret" : "=r"(x) : "rK"(8), "rJ"(0));
}

#endif

int main(void) {
  shared();
  own();
  DONE;
}
