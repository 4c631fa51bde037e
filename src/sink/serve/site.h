/* What the threads of a server share. Each connection has a thread of its own. */
#ifndef SERVE_SITE_H
#define SERVE_SITE_H

#include <pthread.h>
#include <stdatomic.h>

#include "sink/serve/serve.h"
#include "sink/serve/tables.h"
#include "sink/serve/tokens.h"

enum { STATUS_COUNT = 600 };

typedef struct site {
    serve_options options;

    pthread_mutex_t lock; /* for the next three */
    pthread_cond_t ticked;
    uint64_t tick; /* rises whenever the log may have grown, and at least once a second */
    tokens tokens;

    pthread_mutex_t subscribers_lock; /* requests take a subscriber in turn, and only briefly */
    table_index tables;

    atomic_bool is_stopping;
    atomic_bool has_stale_tokens; /* the file could not be read again */
    atomic_int connections;
    atomic_int waiting;
    atomic_uint_fast64_t changes;
    atomic_uint_fast64_t bytes;
    atomic_uint_fast64_t answers[STATUS_COUNT];
} site;

uint64_t site_tick(site *self);
void site_advance(site *self);
/* Sleeps until the tick is no longer `seen`, or for so long. */
void site_wait(site *self, uint64_t seen, int64_t timeout_ms);

bool site_find_token(site *self, const char *token, grant *found);
/* False once the server is stopping, or the token has been changed or taken away. */
bool site_goes_on(site *self, const grant *own);
changelog_status site_read_tokens(site *self, changelog_error *error);

#endif
