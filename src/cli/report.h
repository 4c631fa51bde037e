/*
 * Messages on standard error, one line each, with control characters escaped. Standard output is
 * flushed first, so that a message follows what was printed before it.
 */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <stdlib.h>

#include "common/program/notice.h"
#include "common/program/text.h"

#ifndef PROGRAM_NAME
#define PROGRAM_NAME "changelog"
#endif

/* Reports the library's error and hint, and returns EXIT_FAILURE. */
int report_failure(const changelog_error *error);
/* Reports an error with a pointer to the help of `command`, which may be NULL; gives EXIT_USAGE. */
int report_usage(const char *command, const char *format, ...) CL_PRINTF(2);

#endif
