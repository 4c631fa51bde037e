#include "capture/retry.h"

#include "capture/folder.h"

enum {
    SHORTEST_PAUSE_MS = 25,
    LONGEST_PAUSE_MS = 5000,
    PATIENCE_MS = 90000 /* outlasts the server's default wal_sender_timeout */
};

static capture_file cause_file(const char *log)
{
    return (capture_file){log, "current", ".failure1"};
}

/* A full disk may still have room for an empty file. */
static void store_cause(retries *tries, const changelog_error *cause)
{
    capture_file file = cause_file(tries->log);
    changelog_error ignored;
    FILE *empty;

    tries->cause_stored = true;
    if (file_write_text(file, cause->message, cause->hint, &ignored) == CHANGELOG_OK)
        return;
    if (file_create(file, &empty, &ignored) == CHANGELOG_OK)
        fclose(empty);
}

bool retry_cause_read(const char *log, changelog_error *cause)
{
    changelog_error ignored;

    if (file_read_error(cause_file(log), cause, &ignored) != CHANGELOG_OK)
        return false;
    if (cause->message[0] == '\0')
        cl_refuse(cause, "it cannot write to the log's disk");
    return true;
}

void retry_begin(retries *tries, const char *log, bool limited)
{
    *tries = (retries){.log = log,
                       .pauses = {.shortest_ms = SHORTEST_PAUSE_MS,
                                  .longest_ms = LONGEST_PAUSE_MS,
                                  .patience_ms = limited ? PATIENCE_MS : 0},
                       .cause_stored = true};
    retry_resumed(tries);
}

void retry_resumed(retries *tries)
{
    changelog_error ignored;

    if (tries->cause_stored)
        file_remove(cause_file(tries->log), &ignored);
    tries->cause_stored = false;
}

void retry_progressed(retries *tries)
{
    retry_resumed(tries);
    backoff_reset(&tries->pauses);
}

bool retry_pause(retries *tries, const changelog_error *failure)
{
    if (!backoff_may_retry(&tries->pauses, failure))
        return false;

    bool warned = backoff_warn(&tries->pauses, failure);
    bool was_said = strcmp(failure->message, tries->pauses.warned.message) == 0;
    if (warned || (was_said && !tries->cause_stored))
        store_cause(tries, failure);
    backoff_pause(&tries->pauses);
    return true;
}
