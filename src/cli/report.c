#include "report.h"

#include <stdio.h>

#include "escape.h"
#include "output.h"

PRINTF_LIKE(2, 0) static void report(const char *level, const char *format, va_list arguments)
{
    buffer message = {0};
    buffer line = {0};

    buffer_vformat(&message, format, arguments);
    buffer_format(&line, PROGRAM_NAME ": %s: ", level);
    escape_controls(&line, message.data, message.size);
    buffer_add_char(&line, '\n');
    output_flush();
    fputs(buffer_string(&line), stderr);
    buffer_free(&message);
    buffer_free(&line);
}

void report_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("error", format, arguments);
    va_end(arguments);
}

void report_hint(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("hint", format, arguments);
    va_end(arguments);
}

void report_warning(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("warning", format, arguments);
    va_end(arguments);
}

void report_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("note", format, arguments);
    va_end(arguments);
}

int report_failure(const changelog_error *error)
{
    report_error("%s", error->message);
    if (error->hint[0] != '\0')
        report_hint("%s", error->hint);
    return EXIT_FAILURE;
}

int report_usage(const char *command, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report("error", format, arguments);
    va_end(arguments);
    report_hint("Try \"" PROGRAM_NAME " %s%s--help\" for more information.", command ? command : "",
                command ? " " : "");
    return EXIT_USAGE;
}
