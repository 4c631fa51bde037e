#include "capture/window.h"

#include "capture/continuity.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "server/replication.h"

enum { SMALLEST_PART_TO_SHARE = 16 };

window_reader window_reader_new(capture *run, session *control, const server_identity *server,
                                const plugin_options *options)
{
    channel unconnected = {run->source, .options = options, .address = &run->address,
                           .book = &run->book};
    window_reader reader = {run, server, unconnected, unconnected,
                            .plugin_skips = !run->source->is_stock};

    reader.control.db = control;
    return reader;
}

void window_reader_free(window_reader *reader)
{
    channel_release(&reader->control);
    channel_free(&reader->helper);
}

/* The sooner the first part ends, the sooner capture's own work begins. */
static uint64_t size_of_first_part(const window_reader *reader, uint64_t size)
{
    const capture *run = reader->run;

    if (reader->lacks_helper || size <= (uint64_t)run->window / SMALLEST_PART_TO_SHARE)
        return size;
    if (run->source->is_stock)
        return size / 2;
    /* Beside our plugin's work, it counts that the other connection must skip the first part. */
    return run->log.rows != NULL ? size / 3 : size / 5 * 3;
}

/* `skip_to` may be 0. */
static changelog_status ask_for_part(window_part *part, channel *from, const char *slot,
                                     uint64_t skip_to, uint64_t end, changelog_error *error)
{
    const plugin_options *plain = from->options;
    CL_AUTO(plugin_options) skipping = plugin_options_copy(plain);

    if (skip_to != 0) {
        plugin_options_set(&skipping, "skip-to", lsn_text(lsn_of_position(from->db, skip_to)).text);
        from->options = &skipping;
    }

    changelog_status status = from->source->peek(from, slot, end, error);
    from->options = plain;
    if (status == CHANGELOG_OK)
        *part = (window_part){from, end, skip_to != 0};
    return status;
}

static changelog_status open_helper(window_reader *reader, char copy[SLOT_NAME_SIZE],
                                    changelog_error *error)
{
    session **db = &reader->helper.db;

    CL_TRY(server_connect(&reader->run->address, SERVER_REPLICATION, db, error));
    CL_TRY(server_check_same(*db, reader->server, error));
    return slot_copy(*db, reader->run->slot, "changelog_ahead", copy, error);
}

static void do_without_helper(window_reader *reader, const changelog_error *cause)
{
    if (!stop_requested())
        notice_info("catching up over one connection, since a second failed: %s", cause->message);
    reader->lacks_helper = true;
    channel_free(&reader->helper);
}

changelog_status window_open(window_reader *reader, const slot_state *slot, uint64_t size,
                             changelog_error *error)
{
    const char *own = reader->run->slot;
    uint64_t start = intake_position(&reader->run->log), end = start + size;
    uint64_t middle = start + size_of_first_part(reader, size);
    char copy[SLOT_NAME_SIZE];
    changelog_error cause;

    reader->read_to = start;
    if (middle < end && open_helper(reader, copy, &cause) != CHANGELOG_OK) {
        do_without_helper(reader, &cause);
        middle = end;
    }
    if (middle < end && reader->plugin_skips) {
        /* Every call reads from restart_lsn on, which can trail by a whole window. */
        uint64_t skip_to = start > slot->restart + (uint64_t)reader->run->window / 2 ? start : 0;

        CL_TRY(ask_for_part(&reader->part, &reader->helper, copy, skip_to, middle, error));
        return ask_for_part(&reader->next, &reader->control, own, middle, end, error);
    }
    CL_TRY(ask_for_part(&reader->part, &reader->control, own, 0, middle, error));
    if (middle < end &&
        (slot_advance(reader->helper.db, copy, middle, &cause) != CHANGELOG_OK ||
         ask_for_part(&reader->next, &reader->helper, copy, 0, end, &cause) != CHANGELOG_OK))
        do_without_helper(reader, &cause);
    return CHANGELOG_OK;
}

/*
 * Advancing a slot reads the WAL again, to find the slot's next restart_lsn. A slot that has itself
 * been read to the window's end has found that, and needs only a stream's confirmation. The helper
 * sends it, because a connection can stream only once.
 */
static changelog_status confirm_by_stream(window_reader *reader, uint64_t position,
                                          changelog_error *error)
{
    channel *helper = &reader->helper;

    CL_TRY(helper->source->follow(helper, reader->run->slot, position, error));
    CL_TRY(check_slot_unmoved(reader->run, reader->control.db, error));
    CL_TRY(replication_confirm(helper->db, position, false, error));
    replication_stop(helper->db);
    return CHANGELOG_OK;
}

static changelog_status end_window(window_reader *reader, const channel *last,
                                   changelog_error *error)
{
    capture *run = reader->run;

    CL_TRY(capture_trim(run, false, error));
    if (last == &reader->control && reader->helper.db != NULL)
        CL_TRY(confirm_by_stream(reader, intake_position(&run->log), error));
    session_close_and_wait(&reader->helper.db);
    channel_release(&reader->helper);
    retry_progressed(&run->tries);
    return CHANGELOG_OK;
}

/* Between calls the slot is free, so only a check afterwards shows that nobody else took a part. */
static changelog_status end_part(window_reader *reader, changelog_error *error)
{
    capture *run = reader->run;
    window_part ended = reader->part;

    CL_TRY(check_slot_unmoved(run, ended.from->db, error));
    reader->wal_bytes += ended.end - reader->read_to;
    reader->read_to = ended.end;
    CL_TRY(intake_sync(&run->log, ended.end, error));
    reader->part = reader->next;
    reader->next = (window_part){0};
    return window_is_open(reader) ? CHANGELOG_OK : end_window(reader, ended.from, error);
}

/* A plugin from before the option skip-to refuses that. Any other cause will show again. */
static bool has_declined(const window_part *part)
{
    return part->may_decline && (session_failed_with(part->from->db, NOT_IN_PREREQUISITE_STATE) ||
                                 session_failed_with(part->from->db, INVALID_PARAMETER));
}

changelog_status window_read(window_reader *reader, wakeup *wake, changelog_error *error)
{
    source_message message;
    changelog_status status = channel_next(reader->part.from, &message, error);

    if (status == CHANGELOG_OK && message.frame.size > 0) {
        reader->part.may_decline = false;
        reader->frame_bytes += message.frame.size;
        return intake_append(&reader->run->log, message.frame, error);
    }
    if (status == CHANGELOG_AGAIN)
        return wake_on_input(wake, reader->part.from->db);
    if (status < CHANGELOG_OK && has_declined(&reader->part)) {
        reader->plugin_skips = false;
        window_abandon(reader);
        return CHANGELOG_OK;
    }
    return status == CHANGELOG_END ? end_part(reader, error) : status;
}

bool window_was_refused(const window_reader *reader)
{
    const session *helper = reader->helper.db;

    return reader->control.db->sqlstate[0] != '\0' || (helper && helper->sqlstate[0] != '\0');
}

void window_abandon(window_reader *reader)
{
    source_message dropped;
    changelog_error ignored;

    channel_free(&reader->helper);
    while (PQtransactionStatus(reader->control.db->connection) == PQTRANS_ACTIVE &&
           channel_await_next(&reader->control, &dropped, &ignored) == CHANGELOG_OK)
        continue;
    reader->part = reader->next = (window_part){0};
}
