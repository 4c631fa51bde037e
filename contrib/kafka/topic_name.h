/* The names of topics. Consumers depend on them; docs/kafka.md gives the rules. */
#ifndef KAFKA_TOPIC_NAME_H
#define KAFKA_TOPIC_NAME_H

#include "common/program/text.h"

/*
 * Replaces the contents of `name`. Kafka refuses two topics that differ only in `.` against `_`;
 * `without_underscores` gives the name for the second of such a pair.
 */
void topic_name_set(cl_buffer *name, const char *prefix, const char *schema, const char *table,
                    bool without_underscores);

#endif
