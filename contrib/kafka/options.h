/* The command line. */
#ifndef KAFKA_OPTIONS_H
#define KAFKA_OPTIONS_H

#include "settings.h"
#include "sink/debezium/messages.h"
#include "sink/subscription.h"

typedef struct options {
    message_options messages;
    cl_buffer usual_subscriber;
    settings kafka;
    int partitions; /* of new topics; -1 leaves it to the broker */
    bool once;
} options;

extern const char options_help[];

/* `chosen` and `feed` begin as all zeros. */
changelog_status options_parse(options *chosen, subscription *feed, int argc, char **argv,
                               changelog_error *error);
void options_free(options *chosen);

#endif
