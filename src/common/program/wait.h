/* Waiting that SIGINT and SIGTERM can end. */
#ifndef PROGRAM_WAIT_H
#define PROGRAM_WAIT_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* From now on the two signals only make stop_requested true. A second one ends the process. */
void stop_on_signals(void);
bool stop_requested(void);

/* poll, which also returns when a stop is requested. A negative timeout never ends. */
void wait_for(struct pollfd *descriptors, nfds_t count, int64_t timeout_ms);
void wait_for_input(int descriptor, int64_t timeout_ms);

/* Until it is unset with NULL, every wait is short and runs the task, whose own waits do not. */
void wait_set_task(void (*task)(void *context), void *context);

/* Milliseconds on a clock that never goes back. */
int64_t clock_ms(void);

#endif
