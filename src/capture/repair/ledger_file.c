/* The ledger as of one position, so that capture need not read the whole log at each start. */
#include "capture/repair/ledger.h"

#include <endian.h>

#include "common/program/wait.h"
#include "format/crc32c.h"

enum { CHECKSUM_SIZE = 4, SHORTEST_SAVE_PAUSE_MS = 1000, PAUSE_PER_SAVING_TIME = 20 };

static capture_file file_of(const ledger *book)
{
    return (capture_file){book->path, "tables", ".ledger1"};
}

/* One function tells the fields for both directions: exactly one of the two is set. */
typedef struct archive {
    cl_buffer *out;
    cl_cursor *in;
} archive;

static int64_t pass_number(archive file, int64_t number)
{
    if (file.in != NULL)
        return cl_read_int(file.in);
    cl_pack_int(file.out, number);
    return number;
}

#define PASS(file, field) ((field) = (__typeof__(field))pass_number(file, (int64_t)(field)))

static size_t pass_count(archive file, size_t count)
{
    if (file.in != NULL)
        return cl_read_array(file.in, 0);
    cl_pack_array(file.out, count);
    return count;
}

static void pass_ids(archive file, id_list *list)
{
    size_t count = pass_count(file, list->count);

    for (size_t i = 0; i < count; i++) {
        if (file.in != NULL)
            id_list_add(list, 0);
        PASS(file, list->ids[i]);
    }
}

static void pass_mark(archive file, commit_mark *mark)
{
    PASS(file, mark->position);
    PASS(file, mark->xid);
}

static void pass_shape(archive file, ledger *book, leaf_entry *part)
{
    const changelog_table *shape = part->layout.shape;
    changelog_error error;
    cl_span bytes = {0};

    if (file.in == NULL) {
        if (shape != NULL)
            bytes.data = changelog_table_bytes(shape, &bytes.size);
        cl_pack_bin(file.out, bytes);
        return;
    }
    bytes = cl_read_bytes(file.in);
    if (bytes.size == 0)
        return;
    if (changelog_table_load(bytes.data, bytes.size, &shape, &error) != CHANGELOG_OK ||
        effects_reshape(&book->rules, part, shape, &error) != CHANGELOG_OK)
        cl_malformed(file.in, "a description is damaged");
    changelog_table_release(shape);
}

static void pass_table(archive file, ledger *book, const ledger_table *known)
{
    uint32_t id = (uint32_t)pass_number(file, known ? known->base.id : 0);
    uint32_t table_id = (uint32_t)pass_number(file, known ? known->base.table->id : 0);
    ledger_table *table = (ledger_table *)effects_table(&book->rules, id);

    if (table->base.table->id != table_id)
        leaf_move(&table->base, effects_table(&book->rules, table_id));
    pass_shape(file, book, &table->base);
    PASS(file, table->base.has_beginning);
    PASS(file, table->base.may_have_rows);
    PASS(file, table->rows);
    PASS(file, table->uncounted);
    PASS(file, table->newborn);
    PASS(file, table->storage);
    PASS(file, table->rows_in_former_storage);
    pass_mark(file, &table->changed);
    pass_mark(file, &table->reshaped);
    PASS(file, table->naming);
    PASS(file, table->displaced);
    PASS(file, table->due);
    PASS(file, table->doubted);
    PASS(file, table->found_at);
    PASS(file, table->traits.known);
    PASS(file, table->traits.publication);
    PASS(file, table->traits.rule);
    PASS(file, table->traits.names);
    PASS(file, table->traits.name_versions);
    pass_ids(file, &table->traits.unsent);
    pass_ids(file, &table->traits.excluded);
    pass_ids(file, &table->traits.columns.sent);
    PASS(file, table->traits.columns.last);
    PASS(file, table->traits.primary_index);
    pass_ids(file, &table->traits.parts);
    if (file.in != NULL)
        labels_read(file.in, &table->typed);
    else
        labels_write(file.out, &table->typed);
    PASS(file, table->repairs);
    PASS(file, table->repaired_micros);
    PASS(file, table->repaired_cause);
}

static void pass_ledger(archive file, ledger *book)
{
    PASS(file, book->position);
    PASS(file, book->last_micros);
    PASS(file, book->namings);
    PASS(file, book->surveyed);
    PASS(file, book->lost);

    size_t count = pass_count(file, book->unsure.size / sizeof(unsure_commit));
    for (size_t i = 0; i < count; i++) {
        if (file.in != NULL)
            text_add_bytes(&book->unsure, (const char *)&(unsure_commit){0}, sizeof(unsure_commit));

        unsure_commit *entry = (unsure_commit *)book->unsure.data + i;
        pass_mark(file, &entry->commit);
        PASS(file, entry->before);
    }
    count = pass_count(file, ledger_count(book));
    for (size_t i = 0; i < count; i++)
        pass_table(file, book, file.in ? NULL : ledger_at(book, i));
}

changelog_status ledger_load(ledger *book, bool *damaged, changelog_error *error)
{
    CL_AUTO(cl_buffer) bytes = {0};
    changelog_status status = file_read(file_of(book), &bytes, error);

    if (status != CHANGELOG_OK)
        return CL_MIN(status, CHANGELOG_OK);

    cl_span body = {bytes.data, bytes.size - CL_MIN(bytes.size, CHECKSUM_SIZE)};
    cl_cursor in = cl_cursor_over(body);
    *damaged = body.size == 0 ||
               binary_number(bytes.data + body.size, CHECKSUM_SIZE) != cl_crc32c(0, body);
    if (*damaged)
        return CHANGELOG_OK;
    pass_ledger((archive){.in = &in}, book);
    *damaged = in.fault != CL_FAULT_NONE;
    book->saved_position = book->position;
    return CHANGELOG_OK;
}

changelog_status ledger_save(ledger *book, changelog_error *error)
{
    CL_AUTO(cl_buffer) bytes = {0};

    CL_TRY(ledger_catch_up(book, error));
    if (!book->unsaved && book->saved_position == book->position)
        return CHANGELOG_OK;

    int64_t began = clock_ms();
    pass_ledger((archive){.out = &bytes}, book);
    must_have_memory(!bytes.failed);

    uint32_t checksum = htobe32(cl_crc32c(0, cl_buffer_span(&bytes)));
    text_add_bytes(&bytes, (const char *)&checksum, CHECKSUM_SIZE);
    CL_TRY(file_write(file_of(book), cl_buffer_span(&bytes), error));
    book->unsaved = false;
    book->saved_position = book->position;

    int64_t now = clock_ms();
    book->next_save_ms =
        now + CL_MAX(SHORTEST_SAVE_PAUSE_MS, PAUSE_PER_SAVING_TIME * (now - began));
    return CHANGELOG_OK;
}
