#include "color.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

bool color_parse(const char *text, color_choice *choice)
{
    if (strcasecmp(text, "auto") == 0)
        *choice = COLOR_AUTO;
    else if (strcasecmp(text, "always") == 0)
        *choice = COLOR_ALWAYS;
    else if (strcasecmp(text, "never") == 0)
        *choice = COLOR_NEVER;
    else
        return false;
    return true;
}

static color_choice choice_of_environment(void)
{
    const char *no_color = getenv("NO_COLOR");
    const char *pg_color = getenv("PG_COLOR");
    color_choice choice = COLOR_AUTO;

    if (no_color != NULL && no_color[0] != '\0')
        return COLOR_NEVER;
    if (pg_color != NULL)
        color_parse(pg_color, &choice);
    return choice;
}

bool color_enabled(color_choice choice, int fd)
{
    const char *terminal = getenv("TERM");

    if (choice == COLOR_AUTO)
        choice = choice_of_environment();
    if (choice != COLOR_AUTO)
        return choice == COLOR_ALWAYS;
    return isatty(fd) && (terminal == NULL || strcasecmp(terminal, "dumb") != 0);
}
