/* The commands, and the parsing of options that they share. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <getopt.h>

#include "common/program/options.h"

typedef struct command {
    const char *name;
    const char *summary; /* one line, for the list of commands */
    const char *help;
    /* argv[0] is the command's name. Returns the exit status; main flushes the output. */
    int (*run)(int argc, char **argv);
    /* argv[0] is the command's name. main reports an error, unless its message is empty. */
    changelog_status (*execute)(int argc, char **argv, changelog_error *error);
} command;

extern const command cat_command;
extern const command inspect_command;
extern const command capture_command;
extern const command resnapshot_command;
extern const command subscribers_command;
extern const command status_command;
extern const command doctor_command;
extern const command verify_command;
extern const command drop_command;

enum {
    OPTION_END = -1,     /* the operands are argv[optind] onwards */
    OPTION_REFUSED = -2, /* reported already; return EXIT_USAGE */
    OPTION_FIRST_LONG = 256
};

/* getopt_long with our messages. `letters` must begin with a colon. */
int command_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Each reads the value of the long option `name`. On false it has reported an error. */
bool size_option(const char *name, const char *text, int64_t *bytes);
bool duration_option(const char *name, const char *text, int64_t *micros);
bool count_option(const char *name, const char *text, int64_t *count);

#endif
