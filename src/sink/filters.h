/* The filters that a sink's command line gives. */
#ifndef SINK_FILTERS_H
#define SINK_FILTERS_H

#include "common/memory.h"
#include "common/program/options.h"

enum { FILTER_COUNT = 5 };

/* Zeroed is none. */
typedef struct filters {
    cl_buffer values[FILTER_COUNT];
} filters;

/* As the library takes them: name, value, name, value, ..., NULL. An absent value is NULL. */
typedef struct filter_list {
    const char *words[2 * FILTER_COUNT + 1];
} filter_list;

option_handler option_filter;

/* clang-format off */
#define FILTER_OPTIONS(target) \
    OPTION("tables", 't', option_filter, target), \
    OPTION("exclude-tables", 'T', option_filter, target), \
    OPTION("exclude-columns", 0, option_filter, target), \
    OPTION("watch-columns", 0, option_filter, target), \
    {"no-messages", 0, option_filter, target, true}
#define FILTER_HELP \
    "  -t, --tables=LIST           only these tables: 'orders, sales.*'\n" \
    "  -T, --exclude-tables=LIST   not these tables\n" \
    "      --exclude-columns=LIST  not these columns: 'users(password, ssn)'\n" \
    "      --watch-columns=LIST    only updates that may touch 'orders(status, total)'\n" \
    "      --no-messages           no logical messages\n"
/* clang-format on */

filter_list filters_list(const filters *given);
/* Replaces them. */
void filters_copy_stored(filters *given, const changelog_subscriber *subscriber);
bool filters_are_empty(const filters *given);
void filters_free(filters *given);

/* Sets a reader's options from a list in the form of a filter_list. */
changelog_status filters_apply(const char *const *list, changelog_reader *reader,
                               changelog_error *error);

#endif
