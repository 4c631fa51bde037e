#include "sink/serve/feed.h"

#include <inttypes.h>

#include "common/program/text.h"
#include "lib/reader.h"
#include "state/description.h"

void feed_free(feed *self)
{
    composer_free(&self->frames);
    changelog_reader_free(self->reader);
    cl_buffer_free(&self->out);
}

static changelog_status take_frame(void *context, cl_span frame, changelog_error *error)
{
    (void)error;
    text_add_bytes(&((feed *)context)->out, (const char *)frame.data, frame.size);
    return CHANGELOG_OK;
}

/* A log may begin with a snapshot, before any START frame. */
static void open_frames(feed *self)
{
    cl_start start = self->reader->assembler.sequence.source;
    bool has_start = start.system != NULL;
    cl_writer_options options = {
        .compress = true, .repeat_schemas = !has_start, .max_frame_size = CL_DEFAULT_FRAME_SIZE};

    if (self->hides_options)
        start.option_count = 0;
    composer_open_stream(&self->frames, &options, has_start ? &start : NULL, take_frame, self);
    self->has_frames = true;
}

static changelog_status add_to_frames(feed *self, changelog_change change, changelog_error *error)
{
    const changelog_table *table = change_description(change);
    cl_cell before[CL_MAX_COLUMNS], after[CL_MAX_COLUMNS];
    uint8_t bits[CL_MAX_COLUMNS / 8] = {0};
    cl_change again = {.op = changelog_change_op(change), .event = &change.batch->event};

    if (cl_op_has_rows(again.op))
        again = change_as_sent(change, before, after);
    /* The stored bitmap also has the bits of excluded columns. */
    if (again.op == CHANGELOG_UPDATE) {
        size_t count = changelog_table_column_count(table);

        for (size_t i = 0; i < count; i++)
            bits[i / 8] |= (uint8_t)(changelog_change_touches(change, i) << (i % 8));
        again.changed = cl_bitmap_cell(bits, count);
    }
    return composer_add(&self->frames, table, again, error);
}

/* An event's id comes last, since only the next change shows that it did not end a transaction. */
static void end_event(feed *self, bool ends_transaction)
{
    if (!self->has_open_event)
        return;
    text_add(&self->out, "id: ");
    text_add_lsn(&self->out, changelog_transaction_lsn(self->txn));
    if (!ends_transaction)
        text_format(&self->out, ":%" PRIu64, self->event_seq);
    text_add(&self->out, "\n\n");
    self->has_open_event = false;
}

static changelog_status add_change(feed *self, changelog_change change, changelog_error *error)
{
    if (changelog_transaction_lsn(self->txn) == self->resume.lsn &&
        changelog_change_seq(change) <= self->resume.seq)
        return CHANGELOG_OK;
    self->changes++;
    if (self->only_counts)
        return CHANGELOG_OK;
    if (self->format == FEED_FRAMES)
        return add_to_frames(self, change, error);
    if (self->format == FEED_SSE) {
        end_event(self, false);
        text_add(&self->out, "data: ");
        self->has_open_event = true;
        self->event_seq = changelog_change_seq(change);
    }
    text_add_change(&self->out, change, self->json_flags);
    text_add_char(&self->out, '\n');
    return CHANGELOG_OK;
}

static changelog_status begin_transaction(feed *self, changelog_error *error)
{
    const changelog_transaction *txn;

    if (self->changes >= self->limit || self->position >= self->until)
        return CHANGELOG_END;

    changelog_status status = changelog_reader_next(self->reader, &txn, error);
    if (status < 0)
        return status;
    uint64_t reached = changelog_reader_position(self->reader);
    if (status != CHANGELOG_OK || reached > self->until) {
        self->position = CL_MAX(self->position, CL_MIN(reached, self->until));
        return reached >= self->until ? CHANGELOG_END : CHANGELOG_AGAIN;
    }
    self->txn = txn;
    if (self->format == FEED_FRAMES) {
        if (!self->has_frames)
            open_frames(self);
        cl_writer_begin(&self->frames.writer, changelog_transaction_xid(txn), false, 0);
    }
    return CHANGELOG_OK;
}

static changelog_status end_transaction(feed *self, changelog_error *error)
{
    cl_head head = self->txn->head;

    end_event(self, true);
    self->position = self->told = head.lsn;
    self->txn = NULL;
    return self->has_frames ? composer_commit(&self->frames, head, error) : CHANGELOG_OK;
}

changelog_status feed_read(feed *self, size_t size, changelog_error *error)
{
    while (self->out.size < size) {
        changelog_change change;

        if (self->txn == NULL)
            CL_TRY(begin_transaction(self, error));

        changelog_status status = changelog_reader_next_change(self->reader, &change, error);
        if (status < 0)
            return status;
        CL_TRY(status == CHANGELOG_OK ? add_change(self, change, error)
                                      : end_transaction(self, error));
    }
    return CHANGELOG_OK;
}

void feed_tell_position(feed *self)
{
    CL_AUTO(cl_buffer) room = {0};
    cl_head empty = {.kind = CL_FRAME_COMMIT, .lsn = self->position};
    bool is_news = self->position > self->told;

    self->told = self->position;
    if (self->format == FEED_FRAMES && is_news) {
        cl_span frame = cl_frame_write(&room, &empty, 0, (cl_span){0}, NULL);

        must_have_memory(!room.failed);
        take_frame(self, frame, NULL);
    } else if (self->format == FEED_SSE && is_news) {
        text_add(&self->out, "id: ");
        text_add_lsn(&self->out, self->position);
        text_add(&self->out, "\n\n");
    } else if (self->format == FEED_SSE) {
        text_add(&self->out, ":\n\n");
    }
}
