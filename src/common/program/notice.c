#include "common/program/notice.h"

#include <stdlib.h>

#include "common/program/escape.h"

static notice_handler *current_handler;

void notice_set_handler(notice_handler *handler)
{
    current_handler = handler;
}

void notice(const char *level, const char *format, ...)
{
    CL_AUTO(cl_buffer) message = {0};
    CL_AUTO(cl_buffer) line = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    escape_controls(&line, message.text, message.size);
    if (current_handler != NULL)
        current_handler(level, text_string(&line));
}

int notice_failure(const changelog_error *error)
{
    if (error->message[0] != '\0')
        notice_error("%s", error->message);
    if (error->hint[0] != '\0')
        notice_hint("%s", error->hint);
    return error->code == CL_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}

void notice_out_of_memory(void)
{
    if (current_handler != NULL)
        current_handler("error", "out of memory");
    exit(EXIT_FAILURE);
}
