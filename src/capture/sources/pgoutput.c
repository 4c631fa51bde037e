/* The source for the plugin that every server has. The work is done in capture/pgoutput/. */
#include <stdlib.h>

#include "capture/catalog/value_text.h"
#include "capture/pgoutput/access.h"
#include "capture/pgoutput/copy.h"
#include "capture/pgoutput/recode.h"
#include "capture/pgoutput/stream.h"
#include "capture/rewrite.h"
#include "server/replication.h"
#include "server/slot.h"

/* A long run of changes that are left out must not keep the caller from its other work. */
enum { MESSAGES_PER_CALL = 4096 };

typedef struct stock_channel {
    stock_options options;
    inquiry ask;
    frame_queue frames;

    catalog_rows rows; /* as the channel's own transaction sees them */
    reading catalog;
    table_copy *copy;

    stock_stream *stream;
    uint64_t end; /* of the transaction that `frames` complete, or 0 */
} stock_channel;

static void release(void *self)
{
    stock_channel *own = self;

    stream_free(own->stream);
    copy_free(own->copy);
    reading_free(&own->catalog);
    catalog_rows_free(&own->rows);
    frame_queue_free(&own->frames);
    inquiry_free(&own->ask);
    stock_options_free(&own->options);
    free(own);
}

/* It ends whatever the channel has read before. */
static stock_channel *begin(channel *from)
{
    stock_channel *own = from->own = from->own ? from->own : allocated(calloc(1, sizeof(*own)));

    stream_free(own->stream);
    copy_free(own->copy);
    frame_queue_free(&own->frames);
    own->end = 0;
    own->stream = NULL;
    own->copy = NULL;
    own->ask.address = from->address;
    own->ask.options = from->options;
    return own;
}

static changelog_status prepare(channel *from, changelog_error *error)
{
    return stock_options_read(&begin(from)->options, from->options, error);
}

static changelog_status read_catalog(channel *from, changelog_error *error)
{
    stock_channel *own = from->own;
    bool is_idle = PQtransactionStatus(from->db->connection) == PQTRANS_IDLE;

    if (is_idle)
        CL_TRY(server_begin(from->db, READ_SNAPSHOT, error));
    CL_TRY(catalog_read(from->db, &own->rows, error));
    if (is_idle)
        CL_TRY(server_run(from->db, error, "COMMIT"));
    return reading_open(&own->catalog, &own->rows, from->options, true, error);
}

static changelog_status rehearse(channel *from, changelog_error *error)
{
    stock_channel *own = begin(from);

    CL_TRY(read_catalog(from, error));
    return access_check_all(from->db, &own->catalog, error);
}

static changelog_status describe(channel *from, changelog_error *error)
{
    stock_channel *own = begin(from);

    CL_TRY(read_catalog(from, error));
    return access_send_listing(from->db, &own->catalog, error);
}

/* A channel copies under one snapshot only, so it reads the catalogs once. */
static changelog_status snapshot(channel *from, snapshot_range range, changelog_error *error)
{
    stock_channel *own = begin(from);

    from->reading = READING_TABLE;
    if (own->catalog.of == NULL)
        CL_TRY(read_catalog(from, error));
    own->copy = copy_begin(from->db, &own->catalog, encoding_to_recode(from->db) ? &own->ask : NULL,
                           &own->options, range, &own->frames);
    return CHANGELOG_OK;
}

static changelog_status prepare_stream(channel *from, changelog_error *error)
{
    CL_TRY(prepare(from, error));

    stock_channel *own = from->own;
    return from->book ? server_identify(from->db, &own->ask.server, error) : CHANGELOG_OK;
}

/* Descriptions go on from those in the log, so the ledger must have read it all. */
static changelog_status begin_stream(channel *from, changelog_error *error)
{
    CL_AUTO(cl_arena) fields = {0};
    stock_channel *own = from->own;
    ledger *book = from->book;
    cl_start start;

    if (book != NULL) {
        CL_TRY(ledger_catch_up(book, error));
        start = start_of(&own->ask.server, book->log->state.slot, from->options, &fields);
    }

    table_context context = {&own->ask, &own->options, book, .turn = book ? book->turns : 0};
    own->stream = stream_new(context, book ? &start : NULL, from->db, &own->frames);
    return inquiry_refresh(&own->ask, error);
}

static plugin_options options_for_server(const channel *from)
{
    const stock_channel *own = from->own;

    return stock_options_for_server(&own->options, PQserverVersion(from->db->connection));
}

static changelog_status peek(channel *from, const char *slot, uint64_t end, changelog_error *error)
{
    CL_AUTO(cl_buffer) settings = {0};
    const char *encoding = encoding_to_recode(from->db);

    from->reading = READING_WINDOW;
    CL_TRY(prepare_stream(from, error));
    text_add(&settings, TEXT_SETTINGS("SET LOCAL"));
    if (encoding != NULL)
        text_format(&settings, "SET LOCAL client_encoding = '%s'; ", encoding);

    CL_AUTO(plugin_options) told = options_for_server(from);
    return slot_send_peek(from->db, text_string(&settings), slot, end, &told, error);
}

/* From here on the connection speaks the database's encoding, also in the publications' names. */
static changelog_status switch_encoding(session *db, const char *encoding, plugin_options *told,
                                        changelog_error *error)
{
    CL_AUTO(cl_buffer) literal = sql_literal(plugin_options_get(told, "publication_names"));
    AUTO_RESULT *spelled = NULL;

    CL_TRY(server_query(db, &spelled, error, "SET client_encoding = '%s'; SELECT %s", encoding,
                        literal.text));
    plugin_options_set(told, "publication_names", PQgetvalue(spelled, 0, 0));
    return CHANGELOG_OK;
}

static changelog_status follow(channel *from, const char *slot, uint64_t lsn,
                               changelog_error *error)
{
    const char *encoding = encoding_to_recode(from->db);

    from->reading = READING_STREAM;
    CL_TRY(prepare_stream(from, error));
    CL_TRY(begin_stream(from, error));
    CL_TRY(server_run(from->db, error, TEXT_SETTINGS("SET")));

    CL_AUTO(plugin_options) told = options_for_server(from);
    if (encoding != NULL)
        CL_TRY(switch_encoding(from->db, encoding, &told, error));
    return replication_start(from->db, slot, lsn, &told, error);
}

static changelog_status next_of_table(stock_channel *own, source_message *message,
                                      changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;

    while (status == CHANGELOG_OK && frame_queue_is_empty(&own->frames))
        status = copy_step(own->copy, error);
    if (status != CHANGELOG_OK && status != CHANGELOG_END)
        return status;
    *message = (source_message){frame_queue_take(&own->frames),
                                .blocks_read = copy_blocks_read(own->copy)};
    if (frame_queue_is_empty(&own->frames))
        message->changes = copy_take_changes(own->copy);
    return message->changes > 0 ? CHANGELOG_OK : status;
}

static changelog_status receive(channel *from, replication_message *sent, changelog_error *error)
{
    changelog_status status = from->reading == READING_STREAM
                                  ? replication_next(from->db, sent, error)
                                  : server_copy_row(from->db, &sent->data, 1, error);

    if (status < CHANGELOG_OK && session_failed_with(from->db, UNDEFINED_OBJECT))
        cl_hint(error, "pgoutput looks a publication up as of each change, so one that was created "
                       "or renamed later "
                       "does not count. To skip there, run \"changelog drop\", and then capture "
                       "with --accept-gap.");
    return status;
}

static changelog_status next(channel *from, source_message *message, changelog_error *error)
{
    stock_channel *own = from->own;

    if (from->reading == READING_TABLE)
        return next_of_table(own, message, error);
    /* A window may have been asked for before the log had the one that precedes it. */
    if (own->stream == NULL)
        CL_TRY(begin_stream(from, error));
    for (int i = 0; i < MESSAGES_PER_CALL && frame_queue_is_empty(&own->frames) && own->end == 0;
         i++) {
        replication_message sent = {0};

        CL_TRY(receive(from, &sent, error));
        if (from->reading == READING_STREAM && sent.data.size == 0) {
            *message = (source_message){.lsn = sent.lsn, .wants_reply = sent.wants_reply};
            return CHANGELOG_OK;
        }
        CL_TRY(stream_take(own->stream, sent.data, &own->end, error));
    }
    *message = (source_message){.frame = frame_queue_take(&own->frames)};
    if (frame_queue_is_empty(&own->frames)) {
        message->lsn = own->end;
        own->end = 0;
    }
    return CHANGELOG_OK;
}

const source pgoutput_source = {"pgoutput", true, prepare, rehearse, describe,
                                snapshot,   peek, follow,  next,     release};
