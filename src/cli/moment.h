/* Points in time, as people type them. */
#ifndef CLI_MOMENT_H
#define CLI_MOMENT_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Both return NULL on success. Otherwise they return why the text was refused, as a clause that
 * completes an error message.
 */

/* A date and time, or a duration before now, as microseconds since 2000-01-01 UTC. */
const char *moment_parse(const char *text, int64_t *micros);
/* Such as `90s`, `1h30m` or `2 days`. */
const char *duration_parse(const char *text, int64_t *micros);

#endif
