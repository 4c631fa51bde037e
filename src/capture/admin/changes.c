#include "capture/admin/changes.h"

#include "lib/reader.h"

static changelog_status visit_available(changelog_reader *reader, change_visit *visit,
                                        changelog_error *error)
{
    const changelog_transaction *txn;
    changelog_change change;

    while (!visit->passed) {
        changelog_status status = changelog_reader_next(reader, &txn, error);

        if (status != CHANGELOG_OK)
            return CL_MIN(status, CHANGELOG_OK);
        visit->passed = changelog_transaction_lsn(txn) > visit->until;
        if (visit->passed)
            break;
        visit->after = changelog_transaction_lsn(txn);
        while (changelog_reader_next_change(reader, &change, error) == CHANGELOG_OK)
            CL_TRY(visit->visit(visit->context, change, error));
    }
    return CHANGELOG_OK;
}

static changelog_reader *new_reader(const change_visit *visit)
{
    changelog_reader *reader = allocated(changelog_reader_new());

    if (visit->selection != NULL)
        reader->decoder.filters.selection = *visit->selection;
    if (visit->after != 0)
        changelog_reader_resume(reader, visit->after);
    return reader;
}

changelog_status changes_of_log(const char *path, change_visit *visit, changelog_error *error)
{
    changelog_reader *reader = new_reader(visit);
    changelog_status status = changelog_reader_add_log(reader, path, 0, error);

    if (status == CHANGELOG_OK)
        status = visit_available(reader, visit, error);
    changelog_reader_free(reader);
    return status;
}

/* Committing each of a table's frames as it arrives saves the reader from spooling them all. */
static changelog_status visit_frame(changelog_reader *reader, const source_message *message,
                                    change_visit *visit, changelog_error *error)
{
    if (message->frame.size == 0)
        return CHANGELOG_OK;
    CL_TRY(changelog_reader_feed(reader, message->frame.data, message->frame.size, error));
    if (message->changes != 0)
        CL_TRY(changelog_reader_feed_commit(reader, visit->after + 1, (uint64_t)message->changes,
                                            error));
    return visit_available(reader, visit, error);
}

/* It leaves the connection ready for the next statement, also after a failure. */
static changelog_status visit_channel(channel *from, change_visit *visit, changelog_error *error)
{
    changelog_reader *reader = new_reader(visit);
    source_message message;
    changelog_error ignored;
    changelog_status status;

    while ((status = channel_await_next(from, &message, error)) == CHANGELOG_OK) {
        status = visit_frame(reader, &message, visit, error);
        if (status == CHANGELOG_OK)
            continue;
        session_cancel(from->db);
        while (channel_await_next(from, &message, &ignored) == CHANGELOG_OK)
            continue;
        break;
    }
    changelog_reader_free(reader);
    return CL_MIN(status, CHANGELOG_OK);
}

changelog_status changes_of_slot(channel *from, const char *slot, change_visit *visit,
                                 changelog_error *error)
{
    CL_TRY(from->source->peek(from, slot, visit->until, error));
    return visit_channel(from, visit, error);
}

changelog_status changes_of_table(channel *from, uint32_t relation, change_visit *visit,
                                  changelog_error *error)
{
    snapshot_range whole = {relation, .end_block = SNAPSHOT_LAST_BLOCK};

    CL_TRY(from->source->snapshot(from, whole, error));
    return visit_channel(from, visit, error);
}
