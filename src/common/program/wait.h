/* Waiting that SIGINT and SIGTERM can end. */
#ifndef PROGRAM_WAIT_H
#define PROGRAM_WAIT_H

#include <poll.h>

#include "common/error.h"

/* From now on the two signals only make stop_requested true. A second one ends the process. */
void stop_on_signals(void);
bool stop_requested(void);
/* CL_ERROR_STOPPED once a stop is requested. */
changelog_status stop_check(changelog_error *error);

/* poll, which also returns when a stop is requested. A negative timeout never ends. */
void wait_for(struct pollfd *descriptors, nfds_t count, int64_t timeout_ms);
void wait_for_input(int descriptor, int64_t timeout_ms);

/* Milliseconds on a clock that never goes back. */
int64_t clock_ms(void);

#endif
