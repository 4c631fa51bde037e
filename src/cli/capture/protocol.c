#include "capture/protocol.h"

#include <endian.h>
#include <time.h>

#include "common/program/wait.h"
#include "server/query.h"
#include "server/session.h"

enum { DATA_HEADER_SIZE = 25, KEEPALIVE_SIZE = 18, STATUS_SIZE = 34, STOP_PATIENCE_MS = 2000 };

static uint64_t get_number(const char *at)
{
    uint64_t bytes;

    memcpy(&bytes, at, sizeof(bytes));
    return be64toh(bytes);
}

static char *put_number(char *at, uint64_t number)
{
    uint64_t bytes = htobe64(number);

    memcpy(at, &bytes, sizeof(bytes));
    return at + sizeof(bytes);
}

bool protocol_start(PGconn *connection, const char *slot, uint64_t lsn,
                    const plugin_options *options, problem *failure)
{
    cl_buffer list = {0};

    plugin_options_as_list(options, &list);
    bool started =
        server_run(connection, failure, "START_REPLICATION SLOT \"%s\" LOGICAL " LSN_FORMAT "%s",
                   slot, LSN_PARTS(lsn), text_string(&list));
    cl_buffer_free(&list);
    session_of(connection)->streaming = started;
    return started;
}

static bool explain_end(PGconn *connection, int length, problem *failure)
{
    if (length == -1 && !server_await_result(connection, failure))
        return false;

    PGresult *result = length == -1 ? PQgetResult(connection) : NULL;
    problem_from_server(failure, connection, result);
    PQclear(result);
    return false;
}

bool protocol_next(PGconn *connection, message *received, problem *failure)
{
    char *bytes = NULL;
    int length = PQgetCopyData(connection, &bytes, true);

    *received = (message){.memory = bytes};
    if (length <= 0)
        return length == 0 || explain_end(connection, length, failure);
    if (bytes[0] == 'w' && length > DATA_HEADER_SIZE) {
        received->frame = bytes + DATA_HEADER_SIZE;
        received->size = (size_t)length - DATA_HEADER_SIZE;
    } else if (bytes[0] == 'k' && length >= KEEPALIVE_SIZE) {
        received->wants_reply = bytes[KEEPALIVE_SIZE - 1] != 0;
    } else {
        PQfreemem(bytes);
        return problem_set(failure, "the server sent an unknown replication message");
    }
    received->lsn = get_number(bytes + 1);
    return true;
}

bool protocol_confirm(PGconn *connection, uint64_t lsn, bool ask_position, problem *failure)
{
    char status[STATUS_SIZE] = {'r'};
    char *at = status + 1;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    /* Written, flushed and applied. */
    at = put_number(put_number(put_number(at, lsn), lsn), lsn);
    at = put_number(at, (uint64_t)(now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000 -
                                   CHANGELOG_EPOCH_MICROS));
    *at = (char)ask_position;
    return (PQputCopyData(connection, status, sizeof(status)) > 0 && PQflush(connection) == 0) ||
           problem_from_server(failure, connection, NULL);
}

/* True when the command has ended, which is after the server has released the slot. */
static bool skip_rest(PGconn *connection, bool *copying)
{
    char *bytes;

    while (*copying) {
        int length = PQgetCopyData(connection, &bytes, true);

        if (length == 0)
            return false;
        *copying = length > 0;
        PQfreemem(bytes);
    }
    return !PQisBusy(connection);
}

/* This waits with poll itself, since it must do so even after a signal. */
void protocol_stop(PGconn *connection)
{
    int64_t deadline = clock_ms() + STOP_PATIENCE_MS;
    bool copying = true;

    if (PQputCopyEnd(connection, NULL) <= 0 || PQflush(connection) != 0)
        return;
    for (int64_t left; !skip_rest(connection, &copying) && (left = deadline - clock_ms()) > 0;) {
        poll(&(struct pollfd){PQsocket(connection), POLLIN, 0}, 1, (int)left);
        if (!PQconsumeInput(connection))
            return;
    }
}
