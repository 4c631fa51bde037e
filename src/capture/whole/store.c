#include "capture/whole/store.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/crc32c.h"
#include "format/pack.h"

enum { RECENT_MEMORY = 96 << 20, DATABASE_MEMORY = 16 << 20, LARGEST_JOURNAL = 128 << 20 };
/* The store's own numbers, each under its name. */
enum { NUMBERS_SET = 0 };
#define POSITION "position"
#define LAST_SET "last set"

/* SQLite names the second file. */
enum { DATABASE, DATABASE_JOURNAL, JOURNAL, FILES };
static const char *const suffixes[FILES] = {".rows1", ".rows1-journal", ".recent1"};

static capture_file file_of(const char *path, int which)
{
    return (capture_file){path, "whole", suffixes[which]};
}

changelog_status kept_store_remove(const char *path, changelog_error *error)
{
    for (int which = FILES; which-- > 0;)
        CL_TRY(file_remove(file_of(path, which), error));
    return CHANGELOG_OK;
}

int64_t kept_store_size(const char *path)
{
    int64_t size = 0;

    for (int which = 0; which < FILES; which++) {
        CL_AUTO(cl_buffer) name = file_path(file_of(path, which));
        struct stat file;

        size += stat(name.text, &file) == 0 ? file.st_size : 0;
    }
    return size;
}

/* SQLite would not notice a changed byte in a row, so each ends in a checksum. */
static changelog_status write_checked(kept_store *store, uint32_t set, cl_span key, cl_span row,
                                      changelog_error *error)
{
    CL_AUTO(cl_buffer) large = {0};
    cl_buffer *bytes = row.size < DATABASE_MEMORY ? &store->row : &large;
    uint32_t checksum = htole32(cl_crc32c(set, row));

    if (row.size == 0)
        return row_store_remove(store->database, set, key, error);
    bytes->size = 0;
    text_add_bytes(bytes, (const char *)row.data, row.size);
    text_add_bytes(bytes, (const char *)&checksum, sizeof(checksum));
    return row_store_put(store->database, set, key, cl_buffer_span(bytes), error);
}

static changelog_status check_row(uint32_t set, cl_span *row, changelog_error *error)
{
    uint32_t checksum;

    if (row->size > sizeof(checksum)) {
        row->size -= sizeof(checksum);
        memcpy(&checksum, row->data + row->size, sizeof(checksum));
        if (le32toh(checksum) == cl_crc32c(set, *row))
            return CHANGELOG_OK;
    }
    return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "a row fails its checksum");
}

static changelog_status spill(kept_store *store, changelog_error *error)
{
    const recent_row **rows = recent_sorted(&store->recent, ALL_SETS);
    changelog_status status = CHANGELOG_OK;
    bool is_cleared = false;

    for (size_t i = 0; i < store->recent.count && status == CHANGELOG_OK; i++) {
        if (i == 0 || rows[i]->set != rows[i - 1]->set)
            is_cleared = id_list_has(&store->cleared, rows[i]->set);
        if (!is_cleared)
            status = write_checked(store, rows[i]->set, recent_key(rows[i]),
                                   recent_content(rows[i]), error);
    }
    store->spilled |= store->recent.count > 0;
    free((void *)rows);
    recent_free(&store->recent);
    store->cleared.count = 0;
    return status;
}

/* An entry without a key drops its set. */
static changelog_status apply(kept_store *store, uint32_t set, cl_span key, cl_span row,
                              changelog_error *error)
{
    if (key.size > 0) {
        recent_put(&store->recent, set, key, row);
        return store->recent.size < RECENT_MEMORY ? CHANGELOG_OK : spill(store, error);
    }
    id_list_add(&store->cleared, set);
    store->spilled = true;
    return row_store_clear(store->database, set, error);
}

static changelog_status replay(void *context, cl_span entries, changelog_error *error)
{
    for (cl_cursor in = cl_cursor_over(entries); in.at < in.end;) {
        uint32_t set = (uint32_t)cl_read_uint(&in, UINT32_MAX);
        cl_span key = cl_read_bytes(&in);
        cl_span row = cl_read_bytes(&in);

        if (in.fault)
            return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "its journal is unreadable");
        CL_TRY(apply(context, set, key, row, error));
    }
    return CHANGELOG_OK;
}

changelog_status kept_put(kept_store *store, uint32_t set, cl_span key, cl_span row,
                          changelog_error *error)
{
    cl_buffer *entries = &store->changes.entries;

    cl_pack_uint(entries, set);
    cl_pack_bin(entries, key);
    cl_pack_bin(entries, row);
    CL_TRY(journal_wrote(&store->changes, error));
    return apply(store, set, key, row, error);
}

changelog_status kept_get(kept_store *store, uint32_t set, cl_span key, cl_span *row,
                          changelog_error *error)
{
    const recent_row *recent = recent_find(&store->recent, set, key);

    if (recent != NULL) {
        *row = recent_content(recent);
        return row->size > 0 ? CHANGELOG_OK : CHANGELOG_END;
    }
    cl_buffer_reset(&store->row, DATABASE_MEMORY);
    CL_TRY(row_store_get(store->database, set, key, &store->row, error));
    *row = cl_buffer_span(&store->row);
    return check_row(set, row, error);
}

static changelog_status get_number(kept_store *store, const char *name, uint64_t *number,
                                   changelog_error *error)
{
    cl_span row;

    CL_TRY(kept_get(store, NUMBERS_SET, cl_span_of(name), &row, error));

    cl_cursor in = cl_cursor_over(row);
    *number = cl_read_uint(&in, UINT64_MAX);
    return CHANGELOG_OK;
}

static cl_buffer packed(uint64_t number)
{
    cl_buffer bytes = {0};

    cl_pack_uint(&bytes, number);
    must_have_memory(!bytes.failed);
    return bytes;
}

/* No number is used twice, since `recent` may outlast a set. */
changelog_status kept_new_set(kept_store *store, uint32_t *set, changelog_error *error)
{
    CL_AUTO(cl_buffer) number = packed(*set = ++store->last_set);

    if (*set == ALL_SETS)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "it has run out of numbers");
    return kept_put(store, NUMBERS_SET, cl_span_of(LAST_SET), cl_buffer_span(&number), error);
}

changelog_status kept_drop_set(kept_store *store, uint32_t set, changelog_error *error)
{
    return kept_put(store, set, cl_span_of(""), cl_span_of(""), error);
}

typedef struct scan {
    uint32_t set;
    row_visitor *visit;
    void *context;
} scan;

static changelog_status visit_checked(void *context, cl_span row, changelog_error *error)
{
    const scan *reading = context;

    CL_TRY(check_row(reading->set, &row, error));
    return reading->visit(reading->context, row, error);
}

changelog_status kept_scan(kept_store *store, uint32_t set, row_visitor *visit, void *context,
                           changelog_error *error)
{
    const recent_row **rows = recent_sorted(&store->recent, set);
    changelog_status status = CHANGELOG_OK;

    for (size_t i = 0; rows[i] != NULL && status == CHANGELOG_OK; i++)
        status = write_checked(store, set, recent_key(rows[i]), recent_content(rows[i]), error);
    free((void *)rows);
    CL_TRY(status);
    return row_store_scan(store->database, set, visit_checked, &(scan){set, visit, context}, error);
}

static changelog_status commit_at(kept_store *store, uint64_t position, changelog_error *error)
{
    CL_AUTO(cl_buffer) number = packed(position);

    CL_TRY(spill(store, error));
    CL_TRY(write_checked(store, NUMBERS_SET, cl_span_of(POSITION), cl_buffer_span(&number), error));
    store->spilled = false;
    return row_store_commit(store->database, error);
}

changelog_status kept_store_settle(kept_store *store, changelog_error *error)
{
    if (!store->spilled && store->changes.size < LARGEST_JOURNAL)
        return CHANGELOG_OK;
    CL_TRY(commit_at(store, store->changes.reached, error));
    return journal_clear(&store->changes, error);
}

changelog_status kept_store_open(kept_store *store, const char *path, journal_range log,
                                 changelog_error *error)
{
    CL_AUTO(cl_buffer) name = file_path(file_of(path, DATABASE));
    uint64_t position = log.after;
    uint64_t last_set = FIRST_SET;

    CL_TRY(row_store_open(name.text, DATABASE_MEMORY, &store->database, error));

    changelog_status found = get_number(store, POSITION, &position, error);
    CL_TRY(CL_MIN(found, CHANGELOG_OK));
    if (found == CHANGELOG_END) {
        if (file_exists(file_of(path, JOURNAL)))
            return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "its database is missing");
        CL_TRY(commit_at(store, position, error));
    }
    CL_TRY(journal_open(&store->changes, file_of(path, JOURNAL),
                        (journal_range){position, log.through}, replay, store, error));
    if (position > log.through || store->changes.reached < log.after)
        return cl_fail(error, CHANGELOG_ERROR_DAMAGED, NULL, "it is not at the log's position");
    found = get_number(store, LAST_SET, &last_set, error);
    store->last_set = (uint32_t)last_set;
    return CL_MIN(found, CHANGELOG_OK);
}

void kept_store_close(kept_store *store)
{
    row_store_close(store->database);
    journal_close(&store->changes);
    recent_free(&store->recent);
    id_list_free(&store->cleared);
    cl_buffer_free(&store->row);
    *store = (kept_store){0};
}
