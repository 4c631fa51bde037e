#ifndef CL_ERROR_H
#define CL_ERROR_H

#include "changelog.h"

#define CL_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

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

#endif
