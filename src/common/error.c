#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

CL_VPRINTF(4)
static void fill(changelog_error *error, changelog_status code, const char *hint,
                 const char *format, va_list arguments)
{
    error->code = code;
    error->offset = 0;
    (void)vsnprintf(error->message, sizeof(error->message), format, arguments);
    (void)snprintf(error->hint, sizeof(error->hint), "%s", hint ? hint : "");
}

changelog_status cl_fail(changelog_error *error, changelog_status code, const char *hint,
                         const char *format, ...)
{
    va_list arguments;

    if (error) {
        va_start(arguments, format);
        fill(error, code, hint, format, arguments);
        va_end(arguments);
    }
    return code;
}

static void add_cause(changelog_error *error, const char *cause)
{
    size_t used = strlen(error->message);

    if (snprintf(error->message + used, sizeof(error->message) - used, ": %s", cause) < 0)
        error->message[used] = '\0';
}

static const char *errno_text(int number, char *text, size_t capacity)
{
#if defined(__GLIBC__) && defined(_GNU_SOURCE)
    return strerror_r(number, text, capacity);
#else
    return strerror_r(number, text, capacity) == 0 ? text : "unknown error";
#endif
}

changelog_status cl_fail_errno(changelog_error *error, const char *hint, const char *format, ...)
{
    char text[128];
    const char *cause = errno_text(errno, text, sizeof(text));
    va_list arguments;

    if (error) {
        va_start(arguments, format);
        fill(error, CHANGELOG_ERROR_IO, hint, format, arguments);
        va_end(arguments);
        add_cause(error, cause);
    }
    return CHANGELOG_ERROR_IO;
}

changelog_status cl_fail_memory(changelog_error *error)
{
    return cl_fail(error, CHANGELOG_ERROR_MEMORY, NULL, "out of memory");
}

changelog_status cl_hint(changelog_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(error->hint, sizeof(error->hint), format, arguments);
    va_end(arguments);
    return error->code;
}

changelog_status cl_prefix(changelog_error *error, const char *format, ...)
{
    char cause[sizeof(error->message)];
    va_list arguments;

    memcpy(cause, error->message, sizeof(cause));
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    add_cause(error, cause);
    return error->code;
}

changelog_status cl_recode(changelog_error *error, changelog_status code)
{
    error->code = code;
    return code;
}
