/* What all clients of the cluster share: waiting out an outage, and judging an error. */
#ifndef KAFKA_CLUSTER_H
#define KAFKA_CLUSTER_H

#include <signal.h>

#include "settings.h"

/* How long one call of librdkafka may block. */
enum { SLICE_MS = 1000 };

typedef enum outcome {
    DONE,
    RETRY,   /* start again from the position that Kafka holds; the cause has been reported */
    STOPPED, /* by a signal */
    FAILED   /* and reported */
} outcome;

typedef struct cluster {
    const settings *settings;
    int64_t waiting_since; /* 0 while the cluster answers */
    int64_t warned_at;     /* 0 unless this wait has been reported */
    unsigned outages;      /* waits that have been reported */
    char trouble[512];     /* what librdkafka last said about a connection */
    bool refused;          /* that was a failure to authenticate */
} cluster;

extern volatile sig_atomic_t stop_requested;

int64_t clock_ms(void);

/* Takes over `conf`, and its opaque pointer. NULL after an error, which it reports. */
rd_kafka_t *cluster_connect(cluster *kafka, rd_kafka_type_t type, rd_kafka_conf_t *conf);

/* Call this each time that `client` has waited in vain. DONE means: go on waiting. */
outcome cluster_wait(cluster *kafka, rd_kafka_t *client);
void cluster_answered(cluster *kafka);

/* Whether an error can pass without anyone's help. */
bool error_is_passing(rd_kafka_resp_err_t code);
/* Reports that `action` failed, and gives RETRY or FAILED. */
outcome cluster_failure(const char *action, rd_kafka_resp_err_t code, const char *detail);

#endif
