#include "server/replication.h"

#include <endian.h>

#include "common/point.h"
#include "common/program/units.h"
#include "common/program/wait.h"

enum { DATA_HEADER_SIZE = 25, KEEPALIVE_SIZE = 18, STATUS_SIZE = 34, STOP_PATIENCE_MS = 2000 };

changelog_status replication_start(session *db, const char *slot, uint64_t lsn,
                                   const plugin_options *options, changelog_error *error)
{
    CL_AUTO(cl_buffer) list = plugin_options_as_list(options);

    CL_TRY(server_run(db, error, "START_REPLICATION SLOT \"%s\" LOGICAL %s%s", slot,
                      lsn_text(lsn_of_position(db, lsn)).text, list.text));
    db->streaming = true;
    return CHANGELOG_OK;
}

changelog_status replication_next(session *db, replication_message *message, changelog_error *error)
{
    cl_span bytes;
    changelog_status status = server_copy_data(db, &bytes, error);

    if (status != CHANGELOG_OK)
        return status == CHANGELOG_END ? session_fail(db, NULL, error) : status;
    *message = (replication_message){0};
    if (bytes.data[0] == 'w' && bytes.size > DATA_HEADER_SIZE)
        message->data = (cl_span){bytes.data + DATA_HEADER_SIZE, bytes.size - DATA_HEADER_SIZE};
    else if (bytes.data[0] == 'k' && bytes.size >= KEEPALIVE_SIZE)
        message->wants_reply = bytes.data[KEEPALIVE_SIZE - 1] != 0;
    else
        return cl_refuse(error, "the server sent an unknown replication message");
    message->lsn = position_of_lsn(db, binary_number(bytes.data + 1, sizeof(uint64_t)));
    return CHANGELOG_OK;
}

changelog_status replication_confirm(session *db, uint64_t lsn, bool ask_position,
                                     changelog_error *error)
{
    uint64_t told = htobe64(lsn_of_position(db, lsn));
    /* Written, flushed, applied, and the client's clock. */
    uint64_t numbers[] = {told, told, told, htobe64((uint64_t)cl_now())};
    char status[STATUS_SIZE] = {'r', [STATUS_SIZE - 1] = (char)ask_position};

    memcpy(status + 1, numbers, sizeof(numbers));
    if (PQputCopyData(db->connection, status, sizeof(status)) <= 0)
        return session_fail(db, NULL, error);
    return PQflush(db->connection) == 0 ? CHANGELOG_OK : session_fail(db, NULL, error);
}

/* The command ends after the server has released the slot. A signal must not shorten this wait. */
void replication_stop(session *db)
{
    int64_t deadline = clock_ms() + STOP_PATIENCE_MS;
    changelog_error ignored;
    cl_span skipped;

    db->may_probe = false;
    if (PQputCopyEnd(db->connection, NULL) <= 0)
        return;
    for (int64_t left = STOP_PATIENCE_MS; left > 0; left = deadline - clock_ms()) {
        changelog_status status = server_copy_data(db, &skipped, &ignored);

        if (status == CHANGELOG_AGAIN)
            poll(&(struct pollfd){PQsocket(db->connection), POLLIN, 0}, 1, (int)left);
        else if (status != CHANGELOG_OK)
            return;
    }
}
