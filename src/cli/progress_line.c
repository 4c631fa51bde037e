#include "cli/progress_line.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

void progress_line_show(const char *line)
{
    static bool is_showing;

    if (line != NULL)
        fprintf(stderr, "\r\033[Kchangelog: %s", line);
    else if (is_showing)
        fputs("\r\033[K", stderr);
    is_showing = line != NULL;
}

progress_line *progress_line_if_terminal(void)
{
    return isatty(STDERR_FILENO) ? progress_line_show : NULL;
}
