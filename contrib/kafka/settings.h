/* librdkafka's settings: the user's, over our defaults. */
#ifndef KAFKA_SETTINGS_H
#define KAFKA_SETTINGS_H

#include <librdkafka/rdkafka.h>

#include "common/program/text.h"

/* All zeros has none. */
typedef struct settings {
    cl_buffer pairs; /* name, NUL, value, NUL, ...; of two with one name, the later counts */
} settings;

/* `where` tells the user where the setting came from. */
changelog_status settings_set(settings *all, const char *name, const char *value, const char *where,
                              changelog_error *error);
/* NAME=VALUE, with any spaces around either. */
changelog_status settings_assign(settings *all, const char *assignment, const char *where,
                                 changelog_error *error);
changelog_status settings_read(settings *all, const char *path, changelog_error *error);
/* Adds the defaults. */
void settings_complete(settings *all, const char *prefix);
void settings_free(settings *all);

bool settings_has_brokers(const settings *all);
long settings_number(const settings *all, const char *name);
/* The caller owns the result. */
rd_kafka_conf_t *settings_make(const settings *all, rd_kafka_type_t client);

#endif
