/* Initialisers, linkage, sections and constructors, and variables that share a base address. */
#include "check.h"

char flag = 1;
short level = -2;
int count = 3, zeroed, also_zeroed[5];
int64_t wide = -4000000000000;
static double ratio = 0.75;
_Alignas(256) char aligned[3] = {7};
__attribute__((common)) int common;

struct __attribute__((packed)) record { char tag; int *where; int64_t big; unsigned low : 3, high : 20; };
struct record records[40] = {{'a', &count, -1, 5, 99999}, [39] = {'z', also_zeroed + 4}};
const char *names[] = {"alpha", "beta", "alphabet" + 5, "in\0side"};
const uint16_t *utf16 = u"wide";

extern int other_name __attribute__((alias("count")));
__attribute__((weak)) int fallback(void) { return 11; }
int fallback_alias(void) __attribute__((alias("fallback")));
extern int absent __attribute__((weak));
extern void absent_function(void) __attribute__((weak));

#define ENTRY __attribute__((used, retain, section("entries"))) static const
ENTRY short first_entry = 1;
ENTRY short second_entry = 2;
extern const short __start_entries[], __stop_entries[];

static int order;
__attribute__((constructor)) static void last(void) { order = order * 10 + UNKNOWN(3); }
__attribute__((constructor(2000))) static void second(void) { order = order * 10 + UNKNOWN(2); }
__attribute__((constructor(300))) static void first(void) { order = order * 10 + UNKNOWN(1); }

APART void change_all(void) {
  flag++, level++, count++, wide++, ratio *= 2;
  zeroed = 5, also_zeroed[4] = 6, common = 7;
}

int main(void) {
  CHECK(order == 123);
  change_all();
  CHECK(flag == 2 && level == -1 && count == 4 && wide == -3999999999999 && ratio == 1.5);
  CHECK(zeroed == 5 && also_zeroed[3] == 0 && common == 7 && other_name == 4);
  CHECK(UNKNOWN((uintptr_t)aligned) % 256 == 0 && aligned[0] == 7 && aligned[2] == 0);
  CHECK(*records[0].where == 4 && records[0].big == -1 && records[0].low == 5 && records[0].high == 99999);
  CHECK(records[20].tag == 0 && records[39].tag == 'z' && *records[39].where == 6);
  CHECK(!strcmp(names[1], "beta") && !strcmp(names[2], "bet") && names[3][3] == 's' && utf16[3] == 'e');
  CHECK(fallback() == 11 && UNKNOWN(&fallback_alias)() == 11 && !&absent && !absent_function);
  CHECK(__stop_entries - __start_entries == 2 && __start_entries[0] + __start_entries[1] == 3);
  DONE;
}
