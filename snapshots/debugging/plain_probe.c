/* Runs frames.c. */
int root(void);

int probe(int value) { return value + 1; }

int main(void) { return root() == 0; }
