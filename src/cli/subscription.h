/* Filters from a command line, and the subscribers that store them. */
#ifndef CLI_SUBSCRIPTION_H
#define CLI_SUBSCRIPTION_H

#include "command.h"
#include "common/program/text.h"

enum {
    OPTION_EXCLUDE_COLUMNS = OPTION_FIRST_LONG,
    OPTION_WATCH_COLUMNS,
    OPTION_NO_MESSAGES,
    OPTION_AFTER_FILTERS
};

#define FILTER_LETTERS "t:T:"
/* clang-format off */
#define FILTER_LONG_OPTIONS \
    {"tables", required_argument, NULL, 't'}, \
    {"exclude-tables", required_argument, NULL, 'T'}, \
    {"exclude-columns", required_argument, NULL, OPTION_EXCLUDE_COLUMNS}, \
    {"watch-columns", required_argument, NULL, OPTION_WATCH_COLUMNS}, \
    {"no-messages", no_argument, NULL, OPTION_NO_MESSAGES}
#define FILTER_HELP \
    "  -t, --tables=LIST           only these tables: 'orders, sales.*'\n" \
    "  -T, --exclude-tables=LIST   not these tables\n" \
    "      --exclude-columns=LIST  not these columns: 'users(password, ssn)'\n" \
    "      --watch-columns=LIST    only updates that may touch 'orders(status, total)'\n" \
    "      --no-messages           no logical messages\n"
/* clang-format on */

enum { FILTER_COUNT = 5 };

/* All zeros is none. */
typedef struct filters {
    cl_buffer values[FILTER_COUNT];
} filters;

/* Functions that return an int give an exit status, and report their own errors. */

/* Takes one of the options above, and checks its value. Any other option is bad usage. */
int filters_add(filters *given, int option, const char *value);
bool filters_are_empty(const filters *given);
int filters_apply(const filters *given, changelog_reader *reader);
/* Makes them the subscriber's only filters. */
int filters_store(const filters *given, changelog_subscriber *subscriber);
void filters_free(filters *given);

/* A subscriber that this creates gets the filters. */
int subscriber_open(const char *log, const char *name, unsigned flags, const filters *given,
                    changelog_subscriber **subscriber);

/*
 * Opens a subscriber, or creates it with these filters. One that exists must have them already,
 * since whatever a filter drops is passed for good. Close it after a failure too.
 */
int subscription_open(const char *log, const char *name, const filters *given,
                      changelog_subscriber **subscriber);

#endif
