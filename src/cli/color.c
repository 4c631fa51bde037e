#include "cli/color.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const char *const choice_names[] = {"auto", "always", "never", NULL};

changelog_status option_color(const option_spec *option, char *value, changelog_error *error)
{
    return option_word(value, choice_names, option->target, error);
}

static color_choice choice_of_environment(void)
{
    const char *no_color = getenv("NO_COLOR");
    const char *pg_color = getenv("PG_COLOR");
    int choice = COLOR_AUTO;

    if (no_color != NULL && no_color[0] != '\0')
        return COLOR_NEVER;
    if (pg_color != NULL)
        option_word(pg_color, choice_names, &choice, NULL);
    return (color_choice)choice;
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
