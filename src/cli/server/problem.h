/* A failure that is passed up before it is reported, since the caller may try again instead. */
#ifndef CLI_SERVER_PROBLEM_H
#define CLI_SERVER_PROBLEM_H

#include <libpq-fe.h>

#include "common/program/text.h"

typedef struct problem {
    changelog_error error; /* for report_failure */
    char sqlstate[6];      /* "" unless the server sent one */
    bool transient;        /* it may pass by itself, as a lost connection does */
} problem;

/* These return false, for the caller to return in turn. */
bool problem_set(problem *failure, const char *format, ...) CL_PRINTF(2);
bool problem_hint(problem *failure, const char *format, ...) CL_PRINTF(2);
/* From errno, as in: could not `action` "path". */
bool problem_from_file(problem *failure, const char *action, const char *path);
/* `result` may be NULL. */
bool problem_from_server(problem *failure, const PGconn *connection, const PGresult *result);
/* Puts what was being done before the message. */
bool problem_prefix(problem *failure, const char *format, ...) CL_PRINTF(2);

/* Whether a call of the library, which was given &failure->error, succeeded. */
bool problem_check(problem *failure, changelog_status status);

static inline bool problem_is(const problem *failure, const char *sqlstate)
{
    return strcmp(failure->sqlstate, sqlstate) == 0;
}

#endif
