/*
 * The one convention for errors outside the plugin: a function that can fail returns a
 * changelog_status, and describes the failure in the changelog_error that is its last parameter.
 */
#ifndef CL_ERROR_H
#define CL_ERROR_H

#include "changelog.h"

#define CL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define CL_VPRINTF(format_at) __attribute__((format(printf, format_at, 0)))

/* The codes of the programs. No function of the library's API returns one of them. */
#define CL_ERROR_REFUSED ((changelog_status)-100)   /* trying again will not help */
#define CL_ERROR_TRANSIENT ((changelog_status)-101) /* it may pass, as a lost connection does */
#define CL_ERROR_BUSY ((changelog_status)-102)      /* transient, and to be expected for a moment */
#define CL_ERROR_ARGUMENT ((changelog_status)-103)  /* the command line is wrong */
#define CL_ERROR_STOPPED ((changelog_status)-104)   /* SIGINT or SIGTERM ended the work */

static inline bool cl_is_transient(changelog_status status)
{
    return status == CL_ERROR_TRANSIENT || status == CL_ERROR_BUSY;
}

/* Whether it is one of the library's own errors, such as a file that cannot be written. */
static inline bool cl_is_library_error(changelog_status status)
{
    return status < CHANGELOG_OK && status > CL_ERROR_REFUSED;
}

/* Returns from the calling function unless the expression gives CHANGELOG_OK. */
#define CL_TRY(expression)                                                                         \
    do {                                                                                           \
        changelog_status cl_try_status = (expression);                                             \
        if (cl_try_status != CHANGELOG_OK)                                                         \
            return cl_try_status;                                                                  \
    } while (0)

/* Each fills in `error`, if there is one, and returns its code. `hint` may be NULL. */
changelog_status cl_fail(changelog_error *error, changelog_status code, const char *hint,
                         const char *format, ...) CL_PRINTF(4);
/* Adds the text of errno to the message. */
changelog_status cl_fail_errno(changelog_error *error, const char *hint, const char *format, ...)
    CL_PRINTF(3);
changelog_status cl_fail_memory(changelog_error *error);

#define cl_refuse(error, ...) cl_fail(error, CL_ERROR_REFUSED, NULL, __VA_ARGS__)
#define cl_fail_transient(error, ...) cl_fail(error, CL_ERROR_TRANSIENT, NULL, __VA_ARGS__)
#define cl_fail_argument(error, ...) cl_fail(error, CL_ERROR_ARGUMENT, NULL, __VA_ARGS__)

/* These change an error that is filled in already, and return its code. It must not be NULL. */
changelog_status cl_hint(changelog_error *error, const char *format, ...) CL_PRINTF(2);
/* Puts what was being done, and a colon, before the message. */
changelog_status cl_prefix(changelog_error *error, const char *format, ...) CL_PRINTF(2);
changelog_status cl_recode(changelog_error *error, changelog_status code);

#endif
