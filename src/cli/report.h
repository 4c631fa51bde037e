/*
 * Messages on standard error, one line each, with control characters escaped. Standard output is
 * flushed first, so that a message follows what was printed before it.
 */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <stdlib.h>

#include "buffer.h"

#define EXIT_USAGE 2

void report_error(const char *format, ...) PRINTF_LIKE(1, 2);
void report_hint(const char *format, ...) PRINTF_LIKE(1, 2);
void report_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void report_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Reports the library's error and hint, and returns EXIT_FAILURE. */
int report_failure(const changelog_error *error);
/* Reports an error with a pointer to the help of `command`, which may be NULL; gives EXIT_USAGE. */
int report_usage(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
