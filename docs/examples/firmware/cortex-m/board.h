#pragma once
#include <stdbool.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define SYST_CVR REGISTER(0xe000e018)
#define ICSR REGISTER(0xe000ed04)
#define SHPR3 REGISTER(0xe000ed20)
#define CPACR REGISTER(0xe000ed88)

/* startup.c */
void print(const char *text);
_Noreturn void finish(bool passed);
void Default_Handler(void);
void NMI_Handler(void);
extern void (*const vectors[])(void);

/* threads.c */
enum { THREADS = 2 };
extern volatile unsigned switches;
void create_thread(int number, void (*entry)(int));
_Noreturn void start_threads(void);
void request_switch(void);

static inline void yield(void) { __asm__ volatile("svc 1" ::: "memory"); }
