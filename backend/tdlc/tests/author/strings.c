// Calls each routine for memory and strings at many alignments and lengths, and prints what it did.
typedef __SIZE_TYPE__ size_t;
int putchar(int), memcmp(), bcmp(), strcmp(), strncmp();
char *memcpy(), *mempcpy(), *memmove(), *memset(), *memchr(), *strchr(), *strrchr();
char *strcpy(), *stpcpy(), *strncpy(), *strcat();
size_t strlen(), strnlen();

static _Alignas(8) char area[96];

static void show(long value) {
  unsigned sum = value;
  for (int i = 0; i < sizeof area; i++) {
    sum = (sum << 1 | sum >> 31) + (unsigned char)area[i];
    area[i] = i % 13 == 12 ? 0 : i % 13 % 5 * 50 + 1 + i / 40;
  }
  putchar('!' + sum % 89);
}
static void at(char *place) { show(place ? place - area : -1); }
static void sign(int order) { show((order > 0) - (order < 0)); }

int main(void) {
  show(0);
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 15; j += 2)
      for (size_t n = 0; n < 20; n += 3) {
        char *a = area + i, *b = area + j + 1, *far = area + 52 + j;
        at(memcpy(far, a, n)), at(mempcpy(far, a, n)), at(memmove(a, b, n)), at(memmove(b, a, n));
        at(memset(a, 0x180 + j, n)), at(memchr(a, 256 + 201, n)), at(strchr(b, i * 50 + !!n)), at(strrchr(b, i * 50 + !!n));
        at(strcpy(far, b)), at(stpcpy(far, b)), at(strncpy(far, b, n)), at(strcat(far, b));
        sign(memcmp(a, b, n)), show(!bcmp(a, b, n)), sign(strcmp(a, b)), sign(strncmp(a, b, n));
        show(strlen(b)), show(strnlen(b, n));
      }
  return 0;
}
