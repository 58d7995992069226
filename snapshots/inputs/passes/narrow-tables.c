// A local table that is only indexed is stored in as few bytes as its entries need. One whose address gets out is not.
//> pass: narrow-tables
//> targets: m0, a64, rv32, mips
//> show: file
//> has: .size small, 8
//> has: .size negative, 12
//> has: .size wide, 16
//> count 1: .size handed_out, 32

#define APART __attribute__((noinline))
static const int small[8] = {3, 1, 4, 1, 5, 9, 2, 255};
static const struct { int step, limit; } negative[6] = {{-1, 2}, {-128, 127}, {5, -6}, {7, 8}, {9, 10}, {11, -12}};
static const long long wide[8] = {1, 65535, 3, 4, 5, 6, 7, 8};
static const int handed_out[8] = {2, 7, 1, 8, 2, 8, 1, 8};
const int *volatile kept;

APART int look_up(int i) { return small[i] + negative[i - 6].step * negative[i - 2].limit; }
APART long long look_up_wide(int i) { return wide[i]; }

int main(void) {
  volatile int seven = 7;
  kept = &handed_out[seven - 4];
  return look_up(seven) != 255 + 128 * 12 || look_up_wide(seven - 6) != 65535 || *kept != 8;
}
