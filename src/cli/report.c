#include "report.h"

int report_failure(const changelog_error *error)
{
    notice_failure(error);
    return EXIT_FAILURE;
}

int report_usage(const char *command, const char *format, ...)
{
    CL_AUTO(cl_buffer) message = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    notice_error("%s", text_string(&message));
    notice_hint("Try \"" PROGRAM_NAME " %s%s--help\" for more information.", command ? command : "",
                command ? " " : "");
    return EXIT_USAGE;
}
