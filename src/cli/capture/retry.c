#include "capture/retry.h"

#include <unistd.h>

#include "capture/folder.h"
#include "capture/slot.h"
#include "common/program/wait.h"
#include "report.h"

#define CAUSE_NAME "current"
#define CAUSE_SUFFIX ".failure1"

enum {
    SHORTEST_PAUSE_MS = 25,
    LONGEST_PAUSE_MS = 5000,
    BUSY_SLOT_SILENCE_MS = 2000,
    REMINDER_MS = 60000,
    PATIENCE_MS = 90000 /* outlasts the server's default wal_sender_timeout */
};

/* A full disk may still have room for an empty file. */
static void store_cause(retries *tries, const changelog_error *cause)
{
    problem ignored;

    tries->cause_stored = true;
    if (folder_write_text(tries->log, CAUSE_NAME, CAUSE_SUFFIX, cause->message, cause->hint,
                          &ignored))
        return;

    int file = folder_open_empty(tries->log, CAUSE_NAME, CAUSE_SUFFIX, &ignored);
    if (file >= 0)
        close(file);
}

bool retry_cause_read(const char *log, problem *cause)
{
    cl_buffer message = {0};
    cl_buffer hint = {0};
    bool found = folder_read_text(log, CAUSE_NAME, CAUSE_SUFFIX, &message, &hint, cause);

    problem_set(cause, "%s",
                message.size ? text_string(&message) : "it cannot write to the log's disk");
    problem_hint(cause, "%s", text_string(&hint));
    cl_buffer_free(&message);
    cl_buffer_free(&hint);
    return found;
}

void retry_begin(retries *tries, const char *log, bool limited)
{
    *tries = (retries){.log = log, .limited = limited, .cause_stored = true};
    retry_resumed(tries);
}

void retry_resumed(retries *tries)
{
    problem ignored;

    if (tries->cause_stored)
        folder_remove(tries->log, CAUSE_NAME, CAUSE_SUFFIX, &ignored);
    tries->cause_stored = false;
}

void retry_progressed(retries *tries)
{
    retry_resumed(tries);
    tries->pause_ms = 0;
}

static void explain(retries *tries, const problem *failure, int64_t now)
{
    bool is_new = strcmp(failure->error.message, tries->reported.message) != 0;

    /* The server takes a moment to notice that this log's previous connection has gone. */
    if (problem_is(failure, SLOT_IN_USE) && now - tries->since_ms < BUSY_SLOT_SILENCE_MS)
        return;
    if (is_new || !tries->cause_stored)
        store_cause(tries, &failure->error);
    if (!is_new && now - tries->reported_ms < REMINDER_MS)
        return;
    notice_warning("%s; trying again", failure->error.message);
    tries->reported = failure->error;
    tries->reported_ms = now;
}

bool retry_pause(retries *tries, const problem *failure)
{
    int64_t now = clock_ms();

    if (tries->pause_ms == 0) {
        tries->pause_ms = SHORTEST_PAUSE_MS;
        tries->since_ms = now;
        tries->reported = (changelog_error){0};
    }
    if (!failure->transient || (tries->limited && now - tries->since_ms > PATIENCE_MS))
        return false;
    explain(tries, failure, now);
    wait_for(NULL, 0, tries->pause_ms);
    tries->pause_ms =
        2 * tries->pause_ms < LONGEST_PAUSE_MS ? 2 * tries->pause_ms : LONGEST_PAUSE_MS;
    return true;
}
