// As a process of Linux, with bit fields in the order of a big-endian machine.
int check_calls(void);

static volatile union { struct { unsigned top : 4, rest : 28; }; unsigned char bytes[4]; } both = {{9, 0x1234567}};

void _exit(int status) {
  register int argument __asm__("$4") = status, number __asm__("$2") = 4001;
  for (;;) __asm__ volatile("syscall" : : "r"(argument), "r"(number));
}

int main(void) { return both.bytes[0] == 0x91 && both.top == 9 ? check_calls() : 10; }
