#include "state/row_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/program/text.h"
#include "common/settings.h"

typedef enum action { GET, SEEK, PUT, REMOVE, CLEAR, SCAN, ACTIONS } action;

static const char *const statements[ACTIONS] = {
    [GET] = "SELECT content FROM stored WHERE set_id = ? AND key = ?",
    [SEEK] = "SELECT content, key FROM stored WHERE set_id = ? AND key >= ? ORDER BY key LIMIT 1",
    [PUT] = ("INSERT INTO stored VALUES (?1, ?2, ?3) "
             "ON CONFLICT (set_id, key) DO UPDATE SET content = ?3"),
    [REMOVE] = "DELETE FROM stored WHERE set_id = ? AND key = ?",
    [CLEAR] = "DELETE FROM stored WHERE set_id = ?",
    [SCAN] = "SELECT content FROM stored WHERE set_id = ? ORDER BY key",
};

struct row_store {
    sqlite3 *db;
    sqlite3_stmt *prepared[ACTIONS];
    bool is_temporary;
    char *place; /* the file or, for a temporary one, its folder */
};

static changelog_status fail(const row_store *store, const char *cause, changelog_error *error)
{
    if (!store->is_temporary)
        return cl_fail(error, CHANGELOG_ERROR_IO, NULL, "could not use \"%s\": %s", store->place,
                       cause);
    return cl_fail(error, CHANGELOG_ERROR_IO,
                   "Set TMPDIR to a folder with more room, or name fewer tables.",
                   "could not use a temporary file in \"%s\": %s", store->place, cause);
}

static changelog_status check(const row_store *store, int code, changelog_error *error)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return CHANGELOG_OK;

    /* SQLite does not keep the system's code for a commit that fails. */
    int system_code = 0;
    if (code == SQLITE_IOERR)
        system_code = sqlite3_system_errno(store->db) ? sqlite3_system_errno(store->db) : EIO;
    if (code == SQLITE_FULL)
        system_code = ENOSPC;
    fail(store, system_code ? strerror(system_code) : sqlite3_errmsg(store->db), error);
    /* With a damaged schema, a statement that is right gives the general error. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR)
        return cl_recode(error, CHANGELOG_ERROR_DAMAGED);
    return error->code;
}

/* SQLite itself would create the file readable by all. */
static changelog_status open_file(row_store *store, changelog_error *error)
{
    CL_AUTO(cl_buffer) path = {0};
    int file;

    text_format(&path, "%s%s%s", *store->place == '/' ? "" : "./", store->place,
                store->is_temporary ? "/changelog-XXXXXX" : "");
    if (store->is_temporary)
        file = mkstemp(path.text);
    else
        file = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return fail(store, strerror(errno), error);
    close(file);

    int code =
        sqlite3_open_v2(path.text, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (store->is_temporary)
        unlink(path.text);
    return check(store, code, error);
}

/* A lasting store has large rows, which are better kept apart from the tree of their keys. */
static changelog_status set_up(row_store *store, int64_t memory, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};

    CL_TRY(open_file(store, error));
    text_format(&sql,
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = %s; "
                "PRAGMA secure_delete = OFF; PRAGMA cache_size = -%" PRId64 "; BEGIN; "
                "CREATE TABLE IF NOT EXISTS stored (set_id INTEGER, key BLOB, content BLOB, "
                " PRIMARY KEY (set_id, key)) %s",
                store->is_temporary ? "OFF" : "TRUNCATE", CL_MIN(memory / 1024 + 1, INT32_MAX),
                store->is_temporary ? "WITHOUT ROWID" : "");
    CL_TRY(check(store, sqlite3_exec(store->db, sql.text, NULL, NULL, NULL), error));
    for (int i = 0; i < ACTIONS; i++)
        CL_TRY(check(store,
                     sqlite3_prepare_v2(store->db, statements[i], -1, &store->prepared[i], NULL),
                     error));
    return CHANGELOG_OK;
}

changelog_status row_store_open(const char *path, int64_t memory, row_store **store,
                                changelog_error *error)
{
    *store = allocated(calloc(1, sizeof(row_store)));
    (*store)->is_temporary = path == NULL;
    (*store)->place = allocated(strdup(path ? path : cl_temporary_folder()));

    changelog_status status = set_up(*store, memory, error);
    if (status != CHANGELOG_OK) {
        row_store_close(*store);
        *store = NULL;
    }
    return status;
}

changelog_status row_store_commit(row_store *store, changelog_error *error)
{
    return check(store, sqlite3_exec(store->db, "COMMIT; BEGIN", NULL, NULL, NULL), error);
}

void row_store_close(row_store *store)
{
    if (store == NULL)
        return;
    for (int i = 0; i < ACTIONS; i++)
        sqlite3_finalize(store->prepared[i]);
    sqlite3_close(store->db);
    free(store->place);
    free(store);
}

/* Binds the set and `count` byte strings, and passes each row of the result to `visit`. */
static changelog_status run(row_store *store, action what, int64_t set, const cl_span *values,
                            int count, row_visitor *visit, void *context, changelog_error *error)
{
    sqlite3_stmt *statement = store->prepared[what];
    changelog_status status = CHANGELOG_OK;
    int code = sqlite3_bind_int64(statement, 1, set);

    /* A null pointer would bind NULL, and not the empty string. */
    for (int i = 0; i < count && code == SQLITE_OK; i++)
        code = sqlite3_bind_blob64(statement, i + 2, values[i].size ? values[i].data : (void *)"",
                                   values[i].size, SQLITE_STATIC);
    CL_TRY(check(store, code, error));
    while (status == CHANGELOG_OK) {
        code = sqlite3_step(statement);
        status = check(store, code, error);
        if (code != SQLITE_ROW || visit == NULL)
            break;

        const uint8_t *row = sqlite3_column_blob(statement, 0);
        status = visit(context, (cl_span){row, (size_t)sqlite3_column_bytes(statement, 0)}, error);
    }
    sqlite3_reset(statement);
    return status;
}

/* CHANGELOG_AGAIN ends the search, and tells the caller that there was a row. */
static changelog_status copy_row(void *buffer, cl_span row, changelog_error *error)
{
    (void)error;
    text_add_bytes(buffer, (const char *)row.data, row.size);
    return CHANGELOG_AGAIN;
}

static changelog_status whether_found(changelog_status status)
{
    if (status == CHANGELOG_AGAIN)
        return CHANGELOG_OK;
    return status == CHANGELOG_OK ? CHANGELOG_END : status;
}

changelog_status row_store_get(row_store *store, int64_t set, cl_span key, cl_buffer *row,
                               changelog_error *error)
{
    row->size = 0;
    return whether_found(run(store, GET, set, &key, 1, copy_row, row, error));
}

typedef struct sought {
    sqlite3_stmt *statement;
    cl_buffer *key, *row;
} sought;

static changelog_status copy_row_and_key(void *context, cl_span row, changelog_error *error)
{
    const sought *found = context;
    const char *key = sqlite3_column_blob(found->statement, 1);

    text_add_bytes(found->key, key, (size_t)sqlite3_column_bytes(found->statement, 1));
    return copy_row(found->row, row, error);
}

changelog_status row_store_seek(row_store *store, int64_t set, cl_span from, cl_buffer *key,
                                cl_buffer *row, changelog_error *error)
{
    sought found = {store->prepared[SEEK], key, row};

    key->size = row->size = 0;
    return whether_found(run(store, SEEK, set, &from, 1, copy_row_and_key, &found, error));
}

changelog_status row_store_put(row_store *store, int64_t set, cl_span key, cl_span row,
                               changelog_error *error)
{
    return run(store, PUT, set, (cl_span[]){key, row}, 2, NULL, NULL, error);
}

changelog_status row_store_remove(row_store *store, int64_t set, cl_span key,
                                  changelog_error *error)
{
    return run(store, REMOVE, set, &key, 1, NULL, NULL, error);
}

changelog_status row_store_clear(row_store *store, int64_t set, changelog_error *error)
{
    return run(store, CLEAR, set, NULL, 0, NULL, NULL, error);
}

changelog_status row_store_scan(row_store *store, int64_t set, row_visitor *visit, void *context,
                                changelog_error *error)
{
    return run(store, SCAN, set, NULL, 0, visit, context, error);
}
