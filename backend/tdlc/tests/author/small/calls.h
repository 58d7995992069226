// What two compilers must agree on. One compiles `callee.c`, and the other a program that calls `check_calls`.
typedef struct { char a, b, c; } Three;
typedef struct { long wide; int narrow; } Six;
typedef struct { int words[7]; } Large;

long long mix(char a, long b, int c, long long d, char e, long f, int g, long h);
// For AVR, clang passes the members of a small struct as so many arguments, which avr-gcc does not.
#ifdef __AVR__
#define IN(type) const type *in
#define GOT (*in)
#define GIVE &
#else
#define IN(type) type in
#define GOT in
#define GIVE
#endif
Three rotate(IN(Three), char by);
Six swap(int first, IN(Six));
Large reverse(Large in, int last);
long sum(int count, ...);
int apply(int (*function)(int), int value);
