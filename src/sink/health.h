/* What keeps a sink from its work. The sink keeps this in a file beside its subscriber. */
#ifndef SINK_HEALTH_H
#define SINK_HEALTH_H

#include "common/error.h"

#define WHOLE_SINK 0

typedef struct health_problem {
    uint32_t table_id;     /* of a table that is set aside, or WHOLE_SINK while it is retrying */
    changelog_error cause; /* a message that names any table, and a hint; both safe to print */
} health_problem;

/* Zeroed is healthy. */
typedef struct health {
    health_problem *problems;
    size_t count;
} health;

/*
 * Reads the health of a log's subscriber into a zeroed `found`. A table stays set aside when its
 * sink ends, but WHOLE_SINK is reported only while some process holds the subscriber.
 */
changelog_status health_read(const char *log, const char *subscriber, health *found,
                             changelog_error *error);
/* Only the holder of the subscriber may write. A healthy sink has no file. */
changelog_status health_write(const char *log, const char *subscriber, const health *state,
                              changelog_error *error);
void health_free(health *state);

/* Both return whether they changed anything. */
bool health_set(health *state, uint32_t table_id, const changelog_error *cause);
bool health_clear(health *state, uint32_t table_id);
void health_add_all(health *state, const health *more);

/* What a sink has done in all, if it counts that. */
typedef struct sink_counts {
    int64_t changes;
    int64_t conflicts; /* rows that it found missing, or there already */
} sink_counts;

/* False if the sink has stored none. */
bool counts_read(const char *log, const char *subscriber, sink_counts *counts);
/* NULL removes them. */
changelog_status counts_write(const char *log, const char *subscriber, const sink_counts *counts,
                              changelog_error *error);

/* The transactions that serve has given a subscriber, and gives it until it acknowledges them. */
typedef struct sink_page {
    uint64_t from;
    uint64_t to;
} sink_page;

/* As for the counts. */
bool page_read(const char *log, const char *subscriber, sink_page *page);
changelog_status page_write(const char *log, const char *subscriber, const sink_page *page,
                            changelog_error *error);

#endif
