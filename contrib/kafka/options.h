/* The command line. */
#ifndef KAFKA_OPTIONS_H
#define KAFKA_OPTIONS_H

#include "common/program/text.h"
#include "settings.h"

typedef enum value_format { FORMAT_DEBEZIUM, FORMAT_JSONL } value_format;

enum { FILTER_COUNT = 5 };
/* The subscriber's filters, as the library names them. */
extern const char *const filter_names[FILTER_COUNT];

typedef struct options {
    const char *log;
    const char *prefix;
    cl_buffer subscriber;
    cl_buffer filters[FILTER_COUNT]; /* empty where none was given */
    settings kafka;
    value_format format;
    int partitions; /* of new topics; -1 leaves it to the broker */
    bool decimal_strings;
    bool no_truncates;
    bool once;
} options;

enum { OPTIONS_RUN = -1 };

/* Returns OPTIONS_RUN or the exit status. `chosen` begins as all zeros. */
int options_parse(options *chosen, int argc, char **argv);
void options_free(options *chosen);

#endif
