#include "sink/serve/site.h"

#include <time.h>

enum { NANOS_PER_SECOND = 1000000000, NANOS_PER_MILLI = 1000000 };

uint64_t site_tick(site *self)
{
    pthread_mutex_lock(&self->lock);
    uint64_t tick = self->tick;
    pthread_mutex_unlock(&self->lock);
    return tick;
}

void site_advance(site *self)
{
    pthread_mutex_lock(&self->lock);
    self->tick++;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_broadcast(&self->ticked);
}

void site_wait(site *self, uint64_t seen, int64_t timeout_ms)
{
    struct timespec end;
    int failure = 0;

    clock_gettime(CLOCK_MONOTONIC, &end);
    int64_t nanos = end.tv_nsec + timeout_ms * NANOS_PER_MILLI;
    end = (struct timespec){end.tv_sec + nanos / NANOS_PER_SECOND, nanos % NANOS_PER_SECOND};

    self->waiting++;
    pthread_mutex_lock(&self->lock);
    while (self->tick == seen && failure == 0)
        failure = pthread_cond_clockwait(&self->ticked, &self->lock, CLOCK_MONOTONIC, &end);
    pthread_mutex_unlock(&self->lock);
    self->waiting--;
}

bool site_find_token(site *self, const char *token, grant *found)
{
    pthread_mutex_lock(&self->lock);
    bool is_known = tokens_find(&self->tokens, token, found);
    pthread_mutex_unlock(&self->lock);
    return is_known;
}

bool site_goes_on(site *self, const grant *own)
{
    pthread_mutex_lock(&self->lock);
    bool is_upheld = own->name == NULL || tokens_uphold(&self->tokens, own);
    pthread_mutex_unlock(&self->lock);
    return is_upheld && !self->is_stopping;
}

changelog_status site_read_tokens(site *self, changelog_error *error)
{
    CL_AUTO(tokens) other = {0};
    changelog_status status = tokens_read(self->options.tokens, &other, error);

    self->has_stale_tokens = status != CHANGELOG_OK;
    CL_TRY(status);
    pthread_mutex_lock(&self->lock);
    tokens old = self->tokens;
    self->tokens = other;
    other = old;
    pthread_mutex_unlock(&self->lock);
    return CHANGELOG_OK;
}
