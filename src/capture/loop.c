#include "capture/loop.h"

#include "common/program/wait.h"
#include "server/liveness.h"

enum { MOST_SOCKETS = 128 };

struct wakeup {
    struct pollfd sockets[MOST_SOCKETS];
    nfds_t count;
    int64_t timeout_ms;
};

changelog_status wake_on_input(wakeup *wake, const session *db)
{
    wake->sockets[wake->count++] = (struct pollfd){PQsocket(db->connection), POLLIN, 0};
    return CHANGELOG_AGAIN;
}

changelog_status wake_after(wakeup *wake, int64_t ms)
{
    wake->timeout_ms = CL_MIN(wake->timeout_ms, CL_MAX(ms, 0));
    return CHANGELOG_AGAIN;
}

changelog_status loop_run(const activity *activities, size_t count, changelog_error *error)
{
    wakeup wake;

    for (;;) {
        bool idle = true;

        CL_TRY(stop_check(error));
        wake.count = 0;
        wake.timeout_ms = LIVENESS_POLL_MS;
        for (size_t i = 0; i < count; i++) {
            changelog_status status = activities[i].step(activities[i].self, &wake, error);

            if (status == CHANGELOG_OK)
                idle = false;
            else if (status != CHANGELOG_AGAIN)
                return status == CHANGELOG_END ? CHANGELOG_OK : status;
        }
        if (idle)
            wait_for(wake.sockets, wake.count, wake.timeout_ms);
    }
}
