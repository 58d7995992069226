/* What the programs here have of a board: an exit status. */
_Noreturn void _exit(int status);
#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__ % 255 + 1))
