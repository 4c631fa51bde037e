/* What all clients of the cluster share: waiting out an outage, and judging an error. */
#ifndef KAFKA_CLUSTER_H
#define KAFKA_CLUSTER_H

#include "settings.h"
#include "sink/sink.h"

/* How long one call of librdkafka may block. */
enum { SLICE_MS = 1000 };

typedef struct cluster {
    const settings *settings;
    sink *owner;           /* whose health tells of a long wait */
    int64_t waiting_since; /* 0 while the cluster answers */
    int64_t warned_at;     /* 0 unless this wait has been reported */
    unsigned outages;      /* waits that have been reported */
    char trouble[512];     /* what librdkafka last said about a connection */
    bool refused;          /* that was a failure to authenticate */
} cluster;

/* Takes over `conf`, and its opaque pointer. */
changelog_status cluster_connect(cluster *kafka, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                 rd_kafka_t **client, changelog_error *error);

/* Call this each time that `client` has waited in vain. CHANGELOG_OK means: go on waiting. */
changelog_status cluster_wait(cluster *kafka, rd_kafka_t *client, changelog_error *error);
void cluster_answered(cluster *kafka);

/* Whether an error can pass without anyone's help. */
bool error_is_passing(rd_kafka_resp_err_t code);
/* The error for a failed `action`, which is transient if it can pass. `detail` may be NULL. */
changelog_status cluster_failure(const char *action, rd_kafka_resp_err_t code, const char *detail,
                                 changelog_error *error);

#endif
