#include "capture/whole/store.h"

#include <stdlib.h>
#include <sys/stat.h>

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

static changelog_status merge(kept_store *store, uint32_t set, changelog_error *error)
{
    const recent_row **rows = recent_sorted(&store->recent, set);
    changelog_status status = CHANGELOG_OK;

    for (size_t first = 0, end = 0; rows[first] != NULL && status == CHANGELOG_OK; first = end) {
        while (rows[end] != NULL && rows[end]->set == rows[first]->set)
            end++;
        if (!id_list_has(&store->cleared, rows[first]->set))
            status = blocks_merge(&store->blocks, rows + first, end - first, error);
    }
    free((void *)rows);
    return status;
}

static changelog_status spill(kept_store *store, changelog_error *error)
{
    changelog_status status = merge(store, ALL_SETS, error);

    store->spilled |= store->recent.count > 0;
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
    return blocks_clear(&store->blocks, set, error);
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
    return blocks_get(&store->blocks, set, key, row, error);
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

changelog_status kept_scan(kept_store *store, uint32_t set, row_visitor *visit, void *context,
                           changelog_error *error)
{
    CL_TRY(merge(store, set, error));
    return blocks_scan(&store->blocks, set, visit, context, error);
}

static changelog_status commit_at(kept_store *store, uint64_t position, changelog_error *error)
{
    CL_AUTO(cl_buffer) number = packed(position);

    recent_put(&store->recent, NUMBERS_SET, cl_span_of(POSITION), cl_buffer_span(&number));
    CL_TRY(spill(store, error));
    store->spilled = false;
    return row_store_commit(store->blocks.database, error);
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

    CL_TRY(row_store_open(name.text, DATABASE_MEMORY, &store->blocks.database, error));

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
    blocks_close(&store->blocks);
    journal_close(&store->changes);
    recent_free(&store->recent);
    id_list_free(&store->cleared);
    *store = (kept_store){0};
}
