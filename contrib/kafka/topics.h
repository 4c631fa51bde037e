/* The topics that one producer writes to. Each is created when it is first needed. */
#ifndef KAFKA_TOPICS_H
#define KAFKA_TOPICS_H

#include "options.h"
#include "producer.h"

/* All zeros can be freed. */
typedef struct topic_set {
    producer *sender;
    const options *chosen;
    const struct rd_kafka_metadata *existing;
    void *tree; /* of tsearch */
    cl_buffer name;
} topic_set;

changelog_status topics_open(topic_set *topics, producer *sender, const options *chosen,
                             changelog_error *error);
void topics_free(topic_set *topics);

/* A topic lives as long as the set. */
changelog_status topics_for_table(topic_set *topics, const changelog_table *table, topic **result,
                                  changelog_error *error);
/* PREFIX.suffix. */
changelog_status topics_for_events(topic_set *topics, const char *suffix, const char *subject,
                                   topic **result, changelog_error *error);
changelog_status topics_for_position(topic_set *topics, topic **result, changelog_error *error);

#endif
