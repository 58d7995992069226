/* Loops, arrays, recursion and wide arithmetic, against answers that are known. */
#include "check.h"

APART uint32_t crc32(const char *text) {
  uint32_t crc = ~0u;
  for (; *text; text++) {
    crc ^= (unsigned char)*text;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

APART int primes_below(int limit) {
  static char composite[10000];
  int count = 0;
  for (int n = 2; n < limit; n++) {
    if (composite[n]) continue;
    count++;
    for (int multiple = n * 2; multiple < limit; multiple += n) composite[multiple] = 1;
  }
  return count;
}

APART void sort(short *low, short *high) {
  if (high - low < 2) return;
  short *split = low, pivot = high[-1];
  for (short *at = low; at < high; at++)
    if (*at <= pivot) {
      short held = *at;
      *at = *split;
      *split++ = held;
    }
  sort(low, split - 1);
  sort(split, high);
}

APART int queens(int size, unsigned columns, unsigned left, unsigned right) {
  unsigned all = (1u << size) - 1;
  int count = columns == all;
  for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
    unsigned bit = open & -open;
    count += queens(size, columns | bit, (left | bit) << 1, (right | bit) >> 1);
  }
  return count;
}

APART uint64_t power_modulo(uint64_t base, uint64_t exponent, uint64_t modulus) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base = base * base % modulus)
    if (exponent & 1) result = result * base % modulus;
  return result;
}

APART double square_root(double x) {
  double guess = x;
  for (int step = 0; step < 30; step++) guess = (guess + x / guess) / 2;
  return guess;
}

int main(void) {
  CHECK(crc32(UNKNOWN((const char *)"123456789")) == 0xcbf43926);
  CHECK(primes_below(UNKNOWN(10000)) == 1229);
  CHECK(queens(UNKNOWN(8), 0, 0, 0) == 92);
  CHECK(power_modulo(UNKNOWN(3), 4294967290u, UNKNOWN(4294967291u)) == 1);
  CHECK((int)(square_root(UNKNOWN(2.0)) * 1e8) == 141421356);

  short numbers[101];
  for (int i = 0; i < 101; i++) numbers[i] = i * UNKNOWN(37) % 101 - 50;
  sort(numbers, numbers + 101);
  for (int i = 0; i < 101; i++) CHECK(numbers[i] == i - 50);
  DONE;
}
