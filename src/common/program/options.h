/* Command lines, read by a table of options. Every failure here is CL_ERROR_ARGUMENT. */
#ifndef PROGRAM_OPTIONS_H
#define PROGRAM_OPTIONS_H

#include "common/error.h"

typedef struct option_spec option_spec;

/*
 * Stores `value` in the option's target. The message of CHANGELOG_ERROR_USAGE, which the common
 * parsers return, is taken as the reason why the value is invalid.
 */
typedef changelog_status option_handler(const option_spec *option, char *value,
                                        changelog_error *error);

/* A table ends with {0}. An entry with only a name is another spelling of the one before it. */
struct option_spec {
    const char *name; /* may be NULL if there is a letter */
    char letter;      /* or 0 */
    option_handler *take;
    void *target;
    bool is_flag; /* it takes no value */
};

option_handler option_flag;     /* bool */
option_handler option_text;     /* const char * */
option_handler option_count;    /* int64_t, 0 or more */
option_handler option_size;     /* int64_t, in bytes */
option_handler option_duration; /* int64_t, in microseconds */

/* clang-format off */
#define OPTION(name, letter, take, target) {name, letter, take, target, false}
#define OPTION_FLAG(name, letter, target) {name, letter, option_flag, target, true}
/* clang-format on */

/* For handlers: a whole number within bounds, and the index of a word in a list ending in NULL. */
changelog_status option_number(const char *value, int least, int most, int *number,
                               changelog_error *error);
changelog_status option_word(const char *value, const char *const *words, int *index,
                             changelog_error *error);

typedef enum inquiry { ASKS_NOTHING, ASKS_FOR_HELP, ASKS_FOR_VERSION } inquiry;

/* --help and --version count wherever they stand, even if the rest is wrong. */
inquiry options_inquiry(int argc, char *const *argv);

/* `*operands` becomes the other words after argv[0], followed by NULL. */
changelog_status options_read(int argc, char **argv, const option_spec *table, char ***operands,
                              changelog_error *error);

#endif
