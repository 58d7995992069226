/* Jump tables, computed gotos, and branches over more code than a short one can cross. */
#include "check.h"

APART int dense(int operation, int a, int b) {
  switch (operation) {
  case 3: return a + b;
  case 4: return a - b;
  case 5: a++; /* Falls through. */
  case 6: return a * b;
  case 8: return a / b;
  case 9: return a % b;
  case 10: return a << b;
  case 11: return a ^ b;
  default: return -1;
  }
}

APART int sparse(int64_t key) {
  switch (key) {
  case -5000000000: return 1;
  case -1: return 2;
  case 77: return 3;
  case 1 << 20: return 4;
  case 1ll << 40: return 5;
  default: return 0;
  }
}

APART int interpret(const unsigned char *code) {
  static void *const handlers[] = {&&halt, &&increment, &&twice, &&negate};
  int value = 0;
  goto *handlers[*code++];
increment: value++; goto *handlers[*code++];
twice: value *= 2; goto *handlers[*code++];
negate: value = -value; goto *handlers[*code++];
halt: return value;
}

static volatile uint32_t sink;
#define ADD(n) sink += n * 0x01010101u + 0x12345;
#define ADD4(n) ADD(n * 4) ADD((n * 4 + 1)) ADD((n * 4 + 2)) ADD((n * 4 + 3))
#define ADD16(n) ADD4(n * 4) ADD4((n * 4 + 1)) ADD4((n * 4 + 2)) ADD4((n * 4 + 3))
#define ADD64(n) ADD16(n * 4) ADD16((n * 4 + 1)) ADD16((n * 4 + 2)) ADD16((n * 4 + 3))
#define ADD256(n) ADD64(n * 4) ADD64((n * 4 + 1)) ADD64((n * 4 + 2)) ADD64((n * 4 + 3))

APART void long_loop(int rounds) {
  for (int round = 0; round < rounds; round++)
    if (round & 1) { ADD256(0) ADD256(1) }
}

int main(void) {
  static const int expected[] = {-1, -1, -1, 23, 17, 63, 60, -1, 6, 2, 160, 23, -1};
  for (int operation = 0; operation < 13; operation++) CHECK(dense(operation, UNKNOWN(20), 3) == expected[operation]);
  static const int64_t keys[] = {(1ll << 32) + 77, -5000000000, -1, 77, 1 << 20, 1ll << 40};
  for (int i = 0; i < UNKNOWN(6); i++) CHECK(sparse(keys[i]) == i);
  CHECK(interpret((const unsigned char[]){1, 1, 2, 1, 3, 2, UNKNOWN(0)}) == -10);
  long_loop(UNKNOWN(5));
  CHECK(sink == 2 * (511 * 256 * 0x01010101u + 512 * 0x12345));
  DONE;
}
