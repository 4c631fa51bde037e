#include "server/problem.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

bool problem_set(problem *failure, const char *format, ...)
{
    va_list arguments;

    *failure = (problem){0};
    va_start(arguments, format);
    vsnprintf(failure->error.message, sizeof(failure->error.message), format, arguments);
    va_end(arguments);
    return false;
}

bool problem_hint(problem *failure, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure->error.hint, sizeof(failure->error.hint), format, arguments);
    va_end(arguments);
    return false;
}

bool problem_prefix(problem *failure, const char *format, ...)
{
    cl_buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    text_format(&text, ": %s", failure->error.message);
    snprintf(failure->error.message, sizeof(failure->error.message), "%s", text_string(&text));
    cl_buffer_free(&text);
    return false;
}

bool problem_from_file(problem *failure, const char *action, const char *path)
{
    int cause = errno;

    problem_set(failure, "could not %s \"%s\": %s", action, path, strerror(cause));
    failure->error.code = CHANGELOG_ERROR_IO;
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        problem_hint(failure, "Make room and run the same command again. Nothing is lost.");
    return false;
}

/* libpq spreads its messages over indented lines. */
static void join_lines(char *text)
{
    char *out = text;

    for (const char *in = text; *in != '\0'; in++) {
        if (*in != '\n') {
            *out++ = *in;
            continue;
        }
        while (isspace((unsigned char)in[1]))
            in++;
        if (in[1] != '\0')
            *out++ = ' ';
    }
    *out = '\0';
}

static bool is_transient(const char *sqlstate)
{
    /* Connections, rollbacks, passing shortages, a busy slot or lock, and an operator's
     * intervention. */
    static const char *const prefixes[] = {"08",  "40",    "53000", "531", "532",
                                           "533", "55006", "55P03", "57"};

    for (size_t i = 0; i < CL_LENGTH(prefixes); i++)
        if (strncmp(sqlstate, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

bool problem_from_server(problem *failure, const PGconn *connection, const PGresult *result)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

    if (sqlstate == NULL) {
        const char *message = PQerrorMessage(connection);

        problem_set(failure, "%s", *message ? message : "the server ended the connection");
    } else {
        problem_set(failure, "%s%s%s", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
                    detail ? ". " : "", detail ? detail : "");
        problem_hint(failure, "%s", hint ? hint : "");
        snprintf(failure->sqlstate, sizeof(failure->sqlstate), "%s", sqlstate);
    }
    join_lines(failure->error.message);
    failure->transient = sqlstate == NULL || is_transient(sqlstate);
    return false;
}

bool problem_check(problem *failure, changelog_status status)
{
    if (status >= 0)
        return true;
    failure->sqlstate[0] = '\0';
    failure->transient = false;
    return false;
}
