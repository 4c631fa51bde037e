#include "common/program/backoff.h"

#include "common/memory.h"
#include "common/program/notice.h"
#include "common/program/wait.h"

enum { BUSY_SILENCE_MS = 2000, REMINDER_MS = 60000 };

bool backoff_may_retry(backoff *tries, const changelog_error *failure)
{
    if (tries->pause_ms == 0) {
        tries->pause_ms = tries->shortest_ms;
        tries->since_ms = clock_ms();
        tries->warned = (changelog_error){0};
    }
    return cl_is_transient(failure->code) &&
           (tries->patience_ms == 0 || clock_ms() - tries->since_ms <= tries->patience_ms);
}

bool backoff_warn(backoff *tries, const changelog_error *failure)
{
    bool is_new = strcmp(failure->message, tries->warned.message) != 0;
    int64_t now = clock_ms();

    if (failure->code == CL_ERROR_BUSY && now - tries->since_ms < BUSY_SILENCE_MS)
        return false;
    if (!is_new && now - tries->warned_ms < REMINDER_MS)
        return false;
    notice_warning("%s; trying again", failure->message);
    tries->warned = *failure;
    tries->warned_ms = now;
    return true;
}

void backoff_pause(backoff *tries)
{
    wait_for(NULL, 0, tries->pause_ms);
    tries->pause_ms = CL_MIN(2 * tries->pause_ms, tries->longest_ms);
}

void backoff_reset(backoff *tries)
{
    tries->pause_ms = 0;
}
