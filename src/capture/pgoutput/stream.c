#include "capture/pgoutput/stream.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "capture/pgoutput/generated.h"
#include "capture/pgoutput/recode.h"
#include "common/point.h"
#include "common/utf8.h"
#include "format/own_messages.h"

enum { MOST_HELD_BYTES = 256 << 10 };

typedef struct sent_type {
    uint32_t id;
    const char *name;
} sent_type;

struct stock_stream {
    table_context context;
    const session *db;
    bool recodes;
    composer out;
    void *tables; /* a tsearch tree */
    sent_table *latest;
    int64_t local_time;  /* of the last commit that had no origin */
    int64_t origin_time; /* of the last that had one */

    bool in_transaction;
    bool is_left_out;
    cl_head head;
    cl_arena texts;     /* until the next transaction */
    cl_buffer types;    /* the sent_types that precede an announcement */
    uint32_t announced; /* the table of the last message, if that was an announcement */

    /* Rows of `latest`, whose generated columns are computed together. */
    frame_queue held;
    computation computed;

    row_workspace work;
    wire_message message;
};

stock_stream *stream_new(table_context context, const cl_start *start, const session *db,
                         frame_queue *out)
{
    stock_stream *stream = allocated(calloc(1, sizeof(*stream)));
    cl_writer_options options = context.options->writer;

    stream->context = context;
    stream->db = db;
    stream->recodes = encoding_to_recode(db) != NULL;
    stream->local_time = context.book ? context.book->last_micros : 0;
    options.repeat_schemas |= start == NULL;
    composer_open_stream(&stream->out, &options, start, frame_queue_add, out);
    return stream;
}

static void free_table(void *table)
{
    sent_table_free(table);
    free(table);
}

void stream_free(stock_stream *stream)
{
    if (stream == NULL)
        return;
    composer_free(&stream->out);
    tdestroy(stream->tables, free_table);
    cl_arena_free(&stream->texts);
    cl_buffer_free(&stream->types);
    frame_queue_free(&stream->held);
    computation_free(&stream->computed);
    cl_arena_free(&stream->work.strings);
    free(stream);
}

/* Replaces a name with a copy in UTF-8. */
static changelog_status keep_name(stock_stream *stream, const char **name, cl_arena *memory,
                                  changelog_error *error)
{
    cl_cell cell = cl_string(CL_STR, cl_span_of(*name));

    if (stream->recodes)
        CL_TRY(recode_cells(stream->context.ask, &cell, 1, memory, error));
    *name = allocated(cl_arena_string(memory, cl_cell_span(&cell)));
    return CHANGELOG_OK;
}

static changelog_status take_type(stock_stream *stream, changelog_error *error)
{
    sent_type type = {stream->message.subject.id, stream->message.subject.name};

    CL_TRY(keep_name(stream, &type.name, &stream->texts, error));
    text_add_bytes(&stream->types, (const char *)&type, sizeof(type));
    return CHANGELOG_OK;
}

static const char *type_name(const stock_stream *stream, uint32_t id, cl_arena *memory)
{
    const sent_type *types = (const sent_type *)stream->types.data;

    for (size_t i = 0; i < stream->types.size / sizeof(sent_type); i++)
        if (types[i].id == id)
            return allocated(cl_arena_string(memory, cl_span_of(types[i].name)));
    return "";
}

static changelog_status take_announcement(stock_stream *stream, changelog_error *error)
{
    const wire_message *message = &stream->message;
    sent_table **found = tfind(&message->subject.id, &stream->tables, compare_ids);
    sent_table *table = found ? *found : allocated(calloc(1, sizeof(*table)));
    announcement *said = &table->said;

    table->id = message->subject.id;
    table->is_translated = false;
    allocated(tsearch(table, &stream->tables, compare_ids));
    cl_arena_free(&said->memory);
    *said = (announcement){message->subject, message->identity, message->count,
                           .txn = stream->context.txn};
    said->columns = allocated(cl_arena_alloc(&said->memory, said->count * sizeof(wire_column)));
    said->type_names = allocated(cl_arena_alloc(&said->memory, said->count * sizeof(char *)));
    CL_TRY(keep_name(stream, &said->relation.schema, &said->memory, error));
    CL_TRY(keep_name(stream, &said->relation.name, &said->memory, error));
    for (size_t i = 0; i < said->count; i++) {
        said->columns[i] = message->columns[i];
        said->type_names[i] = type_name(stream, said->columns[i].type, &said->memory);
        CL_TRY(keep_name(stream, &said->columns[i].name, &said->memory, error));
    }
    stream->types.size = 0;
    stream->announced = table->id;
    return CHANGELOG_OK;
}

/* Makes it `latest`, with a translation that is up to date. */
static changelog_status find_table(stock_stream *stream, uint32_t id, bool is_truncated,
                                   changelog_error *error)
{
    if (stream->latest == NULL || stream->latest->id != id) {
        sent_table **found = tfind(&id, &stream->tables, compare_ids);

        if (found == NULL)
            return wire_fail(error, "the table with OID %" PRIu32 " was not announced", id);
        stream->latest = *found;
    }
    if (stream->latest->is_translated && stream->latest->turn == stream->context.turn &&
        !is_truncated)
        return CHANGELOG_OK;
    return table_translate(&stream->context, stream->latest, is_truncated, error);
}

/* An out-of-line value that the update kept is known only if the old row holds it. */
static changelog_status prepare_rows(stock_stream *stream, changelog_error *error)
{
    wire_row *old = &stream->message.old;
    wire_row *new = &stream->message.new;
    size_t count = stream->latest->said.count;

    if ((old->is_sent && old->count != count) || (new->is_sent &&new->count != count))
        return wire_fail(error, "a row does not have the %zu columns of \"%s\"", count,
                         stream->latest->said.relation.name);
    cl_arena_reset(&stream->work.strings);
    if (stream->recodes) {
        CL_TRY(recode_cells(stream->context.ask, old->cells, old->is_sent ? count : 0,
                            &stream->work.strings, error));
        CL_TRY(recode_cells(stream->context.ask, new->cells, new->is_sent ? count : 0,
                            &stream->work.strings, error));
    }
    for (size_t i = 0; old->is_sent && new->is_sent &&i < count; i++)
        if (new->cells[i].tag == CL_ABSENT && old->cells[i].tag != CL_NULL)
            new->cells[i] = old->cells[i];
    return CHANGELOG_OK;
}

static changelog_status add_row(stock_stream *stream, changelog_error *error)
{
    wire_message *message = &stream->message;
    changelog_op op = message->kind == WIRE_INSERT   ? CHANGELOG_INSERT
                      : message->kind == WIRE_UPDATE ? CHANGELOG_UPDATE
                                                     : CHANGELOG_DELETE;

    return row_add(&stream->work, &stream->latest->made, op, &message->old, &message->new,
                   &stream->out, error);
}

static bool has_whole_old_row(const stock_stream *stream)
{
    return stream->message.old.is_sent &&
           stream->latest->made.rules.identity == CHANGELOG_IDENTITY_FULL;
}

/* This uses `message` for each of them. */
static changelog_status release_held(stock_stream *stream, changelog_error *error)
{
    const translation *made = &stream->latest->made;
    wire_message *message = &stream->message;
    computation nothing = {0};

    CL_TRY(computation_run(&stream->computed, stream->context.ask, made, error));
    while (!frame_queue_is_empty(&stream->held)) {
        CL_TRY(wire_read(frame_queue_take(&stream->held), message, error));
        CL_TRY(prepare_rows(stream, error));
        if (message->old.is_sent)
            computation_fill(has_whole_old_row(stream) ? &stream->computed : &nothing, made,
                             &message->old);
        if (message->new.is_sent)
            computation_fill(&stream->computed, made, &message->new);
        CL_TRY(add_row(stream, error));
    }
    computation_free(&stream->computed);
    return CHANGELOG_OK;
}

/* Under publish_via_partition_root, a partition is announced before its first row. */
static changelog_status take_row(stock_stream *stream, cl_span bytes, changelog_error *error)
{
    const wire_message *message = &stream->message;
    uint32_t announced = stream->announced;

    stream->announced = 0;
    CL_TRY(find_table(stream, message->subject.id, false, error));
    if (announced != 0 && announced != message->subject.id)
        CL_TRY(table_note_partition(&stream->context, stream->latest, announced, error));

    const translation *made = &stream->latest->made;
    if (made->shape == NULL)
        return CHANGELOG_OK;
    CL_TRY(prepare_rows(stream, error));
    if (made->formula_count == 0)
        return add_row(stream, error);
    if (has_whole_old_row(stream))
        computation_ask(&stream->computed, made, &message->old);
    if (message->new.is_sent)
        computation_ask(&stream->computed, made, &message->new);
    CL_TRY(frame_queue_add(&stream->held, bytes, error));
    return stream->held.bytes.size < MOST_HELD_BYTES ? CHANGELOG_OK : release_held(stream, error);
}

static changelog_status take_truncate(stock_stream *stream, changelog_error *error)
{
    cl_event event = {.flags = stream->message.flags};

    stream->announced = 0;
    for (size_t i = 0; i < stream->message.count; i++) {
        CL_TRY(find_table(stream, wire_truncated_table(&stream->message, i), true, error));
        if (stream->latest->made.shape == NULL)
            continue;
        CL_TRY(composer_add(&stream->out, stream->latest->made.shape,
                            (cl_change){CHANGELOG_TRUNCATE, .event = &event}, error));
        event.flags |= CHANGELOG_TRUNCATE_CONTINUES;
    }
    return CHANGELOG_OK;
}

static changelog_status add_message(stock_stream *stream, changelog_error *error)
{
    const char *prefix = stream->message.subject.name;
    cl_event event = {.content = cl_string(CL_BIN, stream->message.content)};

    if (!stream->context.options->messages)
        return CHANGELOG_OK;
    CL_TRY(keep_name(stream, &prefix, &stream->work.strings, error));
    event.prefix = cl_string(cl_is_utf8(cl_span_of(prefix)) ? CL_STR : CL_BIN, cl_span_of(prefix));
    CL_TRY(
        composer_add(&stream->out, NULL, (cl_change){CHANGELOG_MESSAGE, .event = &event}, error));
    cl_arena_reset(&stream->work.strings);
    return CHANGELOG_OK;
}

/* Any role can claim DDL, and only the plugin can check such a claim. */
static changelog_status take_message(stock_stream *stream, changelog_error *error)
{
    const wire_message *message = &stream->message;

    if (strcmp(message->subject.name, CL_DDL_PREFIX) == 0)
        return CHANGELOG_OK;
    if (!cl_message_is_context(message->subject.name, message->content))
        return add_message(stream, error);
    if (stream->head.context != NULL)
        return CHANGELOG_OK;
    stream->head.context = allocated(cl_arena_string(&stream->texts, message->content));
    return keep_name(stream, &stream->head.context, &stream->texts, error);
}

static changelog_status take_begin(stock_stream *stream, changelog_error *error)
{
    table_context *context = &stream->context;

    stream->in_transaction = true;
    stream->is_left_out = false;
    stream->head = (cl_head){.has_time = true};
    stream->types.size = 0;
    cl_arena_reset(&stream->texts);
    context->txn =
        (commit_mark){position_of_lsn(stream->db, stream->message.lsn), stream->message.xid};
    cl_writer_begin(&stream->out.writer, stream->message.xid, false, 0);
    if (context->book == NULL || context->turn == context->book->turns)
        return CHANGELOG_OK;
    /* An older catalog would undo what a look has told the readers. */
    context->turn = context->book->turns;
    return inquiry_refresh(context->ask, error);
}

/*
 * Under an origin the server reports that origin's time, which may be unset or left over, and not
 * its own. The last commit before it is then the nearest that is known.
 */
static int64_t commit_time(stock_stream *stream)
{
    int64_t reported = stream->message.time;
    bool is_repeated = reported == stream->origin_time;

    if (!stream->head.has_origin && reported > 0)
        return stream->local_time = reported;
    stream->origin_time = reported;
    if (reported > 0 && !is_repeated && reported <= cl_now())
        return reported;
    return stream->local_time ? stream->local_time : cl_now();
}

static changelog_status commit(stock_stream *stream, cl_head head, uint64_t *end,
                               changelog_error *error)
{
    stream->in_transaction = false;
    head.lsn = stream->message.lsn;
    *end = position_of_lsn(stream->db, head.lsn);
    return composer_commit(&stream->out, head, error);
}

static changelog_status take_outside(stock_stream *stream, uint64_t *end, changelog_error *error)
{
    const wire_message *message = &stream->message;

    if (message->kind == WIRE_BEGIN)
        return take_begin(stream, error);
    if (message->kind != WIRE_MESSAGE || message->flags)
        return wire_fail(error, "one of kind %c stands outside a transaction", message->kind);
    cl_writer_begin(&stream->out.writer, 0, false, 0);
    CL_TRY(add_message(stream, error));
    return commit(stream, (cl_head){0}, end, error);
}

static changelog_status take_inside(stock_stream *stream, cl_span bytes, uint64_t *end,
                                    changelog_error *error)
{
    const wire_message *message = &stream->message;

    switch (message->kind) {
    case WIRE_BEGIN:
        return wire_fail(error, "a transaction begins inside another");
    case WIRE_COMMIT:
        stream->head.time = commit_time(stream);
        stream->announced = 0;
        return commit(stream, stream->head, end, error);
    case WIRE_ORIGIN:
        stream->is_left_out = stream->context.options->local_only;
        stream->head = (cl_head){.has_time = true,
                                 .has_origin = true,
                                 .origin = message->subject.name,
                                 .origin_lsn = message->lsn};
        return keep_name(stream, &stream->head.origin, &stream->texts, error);
    case WIRE_TYPE:
        return take_type(stream, error);
    case WIRE_RELATION:
        return take_announcement(stream, error);
    case WIRE_TRUNCATE:
        return stream->is_left_out ? CHANGELOG_OK : take_truncate(stream, error);
    case WIRE_MESSAGE:
        return stream->is_left_out ? CHANGELOG_OK : take_message(stream, error);
    default:
        return stream->is_left_out ? CHANGELOG_OK : take_row(stream, bytes, error);
    }
}

changelog_status stream_take(stock_stream *stream, cl_span bytes, uint64_t *end,
                             changelog_error *error)
{
    wire_message *message = &stream->message;

    *end = 0;
    CL_TRY(wire_read(bytes, message, error));
    if (!frame_queue_is_empty(&stream->held) &&
        (!strchr("IUD", (int)message->kind) || message->subject.id != stream->latest->id)) {
        CL_TRY(release_held(stream, error));
        CL_TRY(wire_read(bytes, message, error));
    }
    return stream->in_transaction ? take_inside(stream, bytes, end, error)
                                  : take_outside(stream, end, error);
}
