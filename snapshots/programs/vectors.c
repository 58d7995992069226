// Loops that a vectoriser takes, and the intrinsics of NEON, each against the same thing done one lane at a time.

#include "check.h"

#define LENGTH 67
static uint8_t bytes[4 * LENGTH], out[4 * LENGTH];
static int16_t samples[2 * LENGTH];
static float reals[LENGTH];

// Each kernel is compiled twice, and the second may not be vectorised.
#define KERNEL(name, Total, ...) \
  __attribute__((noinline)) static Total name(int count) { Total t = 0; for (int i = 0; i < count; i++) { __VA_ARGS__; } return t; } \
  static Total name##_slowly(int count) { Total t = 0; for (volatile int i = 0; i < count; i++) { __VA_ARGS__; } return t; }

KERNEL(dot, int64_t, t += (int32_t)samples[i] * samples[LENGTH + i])
KERNEL(distance, uint32_t, int d = bytes[i] - bytes[LENGTH + i]; t += d < 0 ? -d : d)
KERNEL(loudest, int16_t, t = samples[2 * i + 1] > t ? samples[2 * i + 1] : t)
KERNEL(above, uint32_t, t += reals[i] * 3 > samples[i])
KERNEL(grey, uint32_t, t += out[i] = (77 * bytes[3 * i] + 150u * bytes[3 * i + 1] + 29 * bytes[3 * i + 2]) >> 8)
KERNEL(swapped, uint32_t, t ^= (uint32_t)(out[i] = bytes[4 * i + 3]) << 8 | (out[2 * LENGTH - i] = bytes[4 * i]))

#ifdef __ARM_NEON
#include <arm_neon.h>

static int clamp(int x, int least, int most) { return x < least ? least : x > most ? most : x; }
#define LANES(count, actual, expected) for (int i = 0; i < count; i++) CHECK((actual)[i] == (expected))

static void intrinsics(void) {
  uint8x16_t a = vld1q_u8(bytes), b = vld1q_u8(bytes + 16);
  int16x8_t s = vld1q_s16(samples), u = vld1q_s16(samples + 8);
  LANES(16, vqaddq_u8(a, b), clamp(a[i] + b[i], 0, 255));
  LANES(4, vqsub_s16(vget_low_s16(s), vget_high_s16(u)), clamp(s[i] - u[4 + i], -32768, 32767));
  LANES(16, vrhaddq_u8(a, b), (a[i] + b[i] + 1) / 2);
  LANES(8, vabdl_u8(vget_high_u8(a), vget_high_u8(b)), a[8 + i] > b[8 + i] ? a[8 + i] - b[8 + i] : b[8 + i] - a[8 + i]);
  LANES(4, vmlal_s16(vdupq_n_s32(7), vget_low_s16(s), vget_low_s16(u)), 7 + s[i] * u[i]);
  LANES(8, vqrdmulhq_s16(s, u), clamp((s[i] * u[i] + 0x4000) >> 15, -32768, 32767));
  LANES(8, vqmovun_s16(s), clamp(s[i], 0, 255));
  LANES(8, vqrshrn_n_s16(s, 7), clamp((s[i] + 64) >> 7, -128, 127));
  LANES(8, vpaddlq_u8(a), a[2 * i] + a[2 * i + 1]);
  LANES(8, vpmax_u8(vget_low_u8(a), vget_high_u8(a)), a[2 * i] > a[2 * i + 1] ? a[2 * i] : a[2 * i + 1]);
  LANES(8, vshlq_s16(s, vdupq_n_s16(-3)), s[i] >> 3);
  uint8x16_t indices = vshrq_n_u8(b, 2);
  LANES(16, vqtbl2q_u8((uint8x16x2_t){{a, b}}, indices), indices[i] < 32 ? bytes[indices[i]] : 0);
  LANES(8, vqtbl1_u8(a, vget_low_u8(indices)), indices[i] < 16 ? a[indices[i]] : 0);

  int total = 0, least = 32767;
  for (int i = 0; i < 16; i++) total += a[i];
  for (int i = 0; i < 4; i++) least = s[i] < least ? s[i] : least;
  CHECK(vaddlvq_u8(a) == total && vaddvq_u8(a) == (total & 255) && vminv_s16(vget_low_s16(s)) == least);
  float32x4_t f = vld1q_f32(reals);
  CHECK(vaddvq_f32(f) == (f[0] + f[1]) + (f[2] + f[3]));
  LANES(4, vmaxq_f32(f, vdupq_n_f32(0)), f[i] > 0 ? f[i] : 0);

  uint8x16x3_t pixels = vld3q_u8(bytes);
  int16x4x2_t stereo = vld2_s16(samples);
  LANES(16, pixels.val[i % 3], bytes[3 * i + i % 3]);
  LANES(4, stereo.val[1], samples[2 * i + 1]);
  vst4q_u8(out, ((uint8x16x4_t){{pixels.val[2], pixels.val[1], pixels.val[0], a}}));
  LANES(64, out, i % 4 == 3 ? a[i / 4] : bytes[i / 4 * 3 + 2 - i % 4]);
  vst3_u8(out, ((uint8x8x3_t){{vget_low_u8(b), vget_high_u8(b), vget_low_u8(a)}}));
  LANES(25, out, i == 24 ? bytes[20] : i % 3 == 2 ? a[i / 3] : b[i % 3 * 8 + i / 3]);
}
#else
static void intrinsics(void) {}
#endif

int main(void) {
  uint32_t state = 1;
  for (int i = 0; i < 4 * LENGTH; i++) {
    state = state * 1664525 + 1013904223;
    bytes[i] = state >> 24;
    samples[i / 2] = state >> 12;
    reals[i / 4] = (int8_t)(state >> 20);
  }
  for (int count = LENGTH; count > 0; count -= 11) {
    CHECK(dot(count) == dot_slowly(count) && distance(count) == distance_slowly(count));
    CHECK(loudest(count) == loudest_slowly(count) && above(count) == above_slowly(count));
    CHECK(grey(count) == grey_slowly(count) && swapped(count) == swapped_slowly(count));
  }
  intrinsics();
  DONE;
}
