/* The command line. */
#ifndef KAFKA_OPTIONS_H
#define KAFKA_OPTIONS_H

#include "settings.h"
#include "sink/subscription.h"

typedef enum value_format { FORMAT_DEBEZIUM, FORMAT_JSONL } value_format;

typedef struct options {
    const char *prefix;
    cl_buffer usual_subscriber;
    settings kafka;
    value_format format;
    int partitions; /* of new topics; -1 leaves it to the broker */
    bool decimal_strings;
    bool no_truncates;
    bool once;
} options;

extern const char options_help[];

/* `chosen` and `feed` begin as all zeros. */
changelog_status options_parse(options *chosen, subscription *feed, int argc, char **argv,
                               changelog_error *error);
void options_free(options *chosen);

#endif
