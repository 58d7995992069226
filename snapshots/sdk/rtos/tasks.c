/* Two tasks compute while the tick switches between them, and send their sums to a third. A timer lets them stop. */
#include "FreeRTOS.h"
#include "queue.h"
#include "task.h"
#include "timers.h"

static QueueHandle_t sums;
static volatile int timeouts;

#ifdef TRUSTZONE
/* It is on the secure side, and calls back. */
unsigned secure_triple(unsigned number, unsigned (*twice)(unsigned));
static unsigned twice(unsigned number) { return 2 * number; }
#define triple(number) secure_triple(number, twice)
#else
#define triple(number) (3 * (number))
#endif

static void count_timeout(TimerHandle_t timer) { timeouts++; }

static void compute(void *argument) {
#ifdef TRUSTZONE
  portALLOCATE_SECURE_CONTEXT(configMINIMAL_SECURE_STACK_SIZE);
#endif
  unsigned own = (unsigned)argument;
  do {
    unsigned whole = 0;
    float real = 0;
    for (volatile unsigned step = 1; step <= 1000; step++) whole += triple(step * own), real += own * 0.5f;
    CHECK(whole == 1501500 * own && real == 500 * own);
    CHECK(xQueueSend(sums, &own, portMAX_DELAY));
  } while (timeouts < 5);
  CHECK(xQueueSend(sums, &(unsigned){0}, portMAX_DELAY));
  for (;;) vTaskDelay(100);
}

static void collect(void *argument) {
  unsigned seen = 0, sum;
  for (int running = 2; running; running -= sum == 0, seen |= sum) CHECK(xQueueReceive(sums, &sum, portMAX_DELAY));
  CHECK(seen == (3 | 4) && xTaskGetTickCount() >= 20);
  _exit(0);
}

int main(void) {
#ifdef __riscv
  void freertos_risc_v_trap_handler(void);
  __asm__ volatile("csrw mtvec, %0" ::"r"(freertos_risc_v_trap_handler));
#endif
  sums = xQueueCreate(4, sizeof(unsigned));
  CHECK(xTimerStart(xTimerCreate("timer", 4, pdTRUE, NULL, count_timeout), 0));
  CHECK(xTaskCreate(compute, "three", 256, (void *)3, 1, NULL) && xTaskCreate(compute, "four", 256, (void *)4, 1, NULL));
  CHECK(xTaskCreate(collect, "collect", 256, NULL, 2, NULL));
  vTaskStartScheduler();
  return 254;
}
