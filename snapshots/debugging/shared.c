/* Code that is shared or copied: two equal functions, a repeated sequence, and a loop that is unrolled. */
volatile int sink, trips = 7;
int table[16] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

__attribute__((noinline)) static int first(int number) { return sink = number * 3; }
__attribute__((noinline)) static int second(int number) { return sink = number * 3; }

__attribute__((noinline)) int add_up(int count) {
  int sum = 0;
  for (int index = 0; index < count; index++) {
    sum += table[index];
    sink = sum; /* stop */
  }
  return sum;
}

int main(void) { return add_up(trips) + second(trips) + first(trips + 1) != 73; }
