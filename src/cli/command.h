/* The commands of `changelog`. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "common/program/options.h"

typedef struct command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    const char *help;
    /* argv[0] is the command's name. main reports an error, unless its message is empty. */
    changelog_status (*execute)(int argc, char **argv, changelog_error *error);
} command;

extern const command cat_command;
extern const command inspect_command;
extern const command capture_command;
extern const command apply_command;
extern const command serve_command;
extern const command token_command;
extern const command resnapshot_command;
extern const command subscribers_command;
extern const command status_command;
extern const command doctor_command;
extern const command verify_command;
extern const command drop_command;

/* For a command that has already shown why it must exit with status 1. */
static inline changelog_status fail_silently(changelog_error *error)
{
    return cl_refuse(error, "%s", "");
}

#endif
