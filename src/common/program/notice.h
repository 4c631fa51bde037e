/*
 * What a program's user should hear while work goes on. The rooms print nothing themselves: they
 * raise notices, and the program's main decides where those go.
 */
#ifndef PROGRAM_NOTICE_H
#define PROGRAM_NOTICE_H

#include "common/error.h"

#define EXIT_USAGE 2

/* `level` is error, hint, warning or note. `line` has its control characters escaped. */
typedef void notice_handler(const char *level, const char *line);
/* Without a handler, notices are dropped. It must not allocate memory. */
void notice_set_handler(notice_handler *handler);

void notice(const char *level, const char *format, ...) CL_PRINTF(2);
#define notice_error(...) notice("error", __VA_ARGS__)
#define notice_hint(...) notice("hint", __VA_ARGS__)
#define notice_warning(...) notice("warning", __VA_ARGS__)
#define notice_info(...) notice("note", __VA_ARGS__)

/* Raises an error's message and hint, where they are not empty, and returns the exit status. */
int notice_failure(const changelog_error *error);
_Noreturn void notice_out_of_memory(void);

#endif
