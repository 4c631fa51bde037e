#include "sink/apply/store.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/program/units.h"

#define FORMAT "1"
#define AFRESH_HINT                                                                                \
    "To begin again, use an empty database, or drop the copied tables and the schema changelog."

static const char tables[] =
    "CREATE TABLE changelog.position (format int PRIMARY KEY, source text NOT NULL, "
    " log_id text NOT NULL, filters text NOT NULL, subscriber text, holder text, position pg_lsn "
    "NOT NULL, "
    " changes bigint NOT NULL DEFAULT 0, conflicts bigint NOT NULL DEFAULT 0, "
    " late_up_to oid NOT NULL, types bytea NOT NULL DEFAULT ''); "
    "CREATE TABLE changelog.behind (table_id oid PRIMARY KEY, position pg_lsn NOT NULL); "
    "CREATE TABLE changelog.tables (id oid PRIMARY KEY, table_id oid NOT NULL, schema_name text, "
    " table_name text, gap text, conflicts bigint NOT NULL, parent oid NOT NULL, "
    " has_beginning bool NOT NULL, may_have_rows bool NOT NULL, named_at pg_lsn NOT NULL, "
    " moved_at pg_lsn NOT NULL, description bytea NOT NULL, columns bytea NOT NULL, "
    " fill_columns int[] NOT NULL, fills bytea[] NOT NULL)";

/* A target that an earlier version began lacks these. */
static const char later_tables[] =
    "CREATE TABLE changelog.sequences (id oid PRIMARY KEY, source text NOT NULL, "
    " sequence regclass NOT NULL UNIQUE); "
    "CREATE TABLE changelog.foreign_keys (relation regclass, name text, columns int2[] NOT NULL, "
    " referenced regclass NOT NULL, referenced_columns int2[] NOT NULL, options text NOT NULL, "
    " comment text, PRIMARY KEY (relation, name))";

enum {
    SOURCE = 1,
    LOG_ID,
    FILTERS,
    SUBSCRIBER,
    HOLDER,
    POSITION,
    CHANGES,
    CONFLICTS,
    LATE_UP_TO,
    TYPES
};
enum {
    TABLE_ID = 1,
    SCHEMA_NAME,
    TABLE_NAME,
    GAP,
    TABLE_CONFLICTS,
    PARENT,
    HAS_BEGINNING,
    MAY_HAVE_ROWS,
    NAMED_AT,
    MOVED_AT,
    DESCRIPTION,
    COLUMNS
};

void followed_log_free(followed_log *log)
{
    cl_buffer_free(&log->source);
    cl_buffer_free(&log->id);
    cl_buffer_free(&log->filters);
    plugin_options_free(&log->options);
}

static void add_bytes(cl_buffer *sql, const uint8_t *bytes, size_t size)
{
    text_add(sql, "decode('");
    for (size_t i = 0; i < size; i++) {
        text_add_char(sql, "0123456789abcdef"[bytes[i] >> 4]);
        text_add_char(sql, "0123456789abcdef"[bytes[i] & 15]);
    }
    text_add(sql, "', 'hex')");
}

static cl_buffer bytes_at(const PGresult *result, int row, int column)
{
    cl_buffer bytes = {0};
    size_t size;
    unsigned char *raw =
        allocated(PQunescapeBytea((const unsigned char *)PQgetvalue(result, row, column), &size));

    text_add_bytes(&bytes, (const char *)raw, size);
    PQfreemem(raw);
    return bytes;
}

static bool still_excludes(const cl_entry *list, const cl_entry *old, const cl_pattern *name)
{
    for (; list != NULL; list = list->next)
        for (const cl_pattern *each = list->columns; each != NULL; each = each->next)
            if (strcmp(list->spelled, old->spelled) == 0 &&
                (name->wild
                     ? each->size == name->size && memcmp(each->text, name->text, name->size) == 0
                     : cl_pattern_matches(each, name->text)))
                return true;
    return false;
}

static const cl_entry *parse_exclusion(const char *text, size_t size, cl_arena *memory)
{
    const char *own = allocated(cl_arena_string(memory, (cl_span){(const uint8_t *)text, size}));
    const cl_entry *list = NULL;
    changelog_error ignored;

    return cl_list_parse(own, CL_LIST_COLUMNS, memory, &list, &ignored) == CHANGELOG_OK ? list
                                                                                        : NULL;
}

/* The target can do without more columns, but has no values for one that it has been denied. */
static bool only_excludes_more(const followed_log *log, const char *stored)
{
    size_t before = log->exclusion_at, size = strlen(stored);
    const char *rest = log->filters.text + before + log->exclusion_size;
    CL_AUTO(cl_arena) memory = {0};

    if (before == 0 || size <= before + strlen(rest) ||
        strncmp(stored, log->filters.text, before) != 0 ||
        strcmp(stored + size - strlen(rest), rest) != 0)
        return false;

    const cl_entry *now = parse_exclusion(log->filters.text + before, log->exclusion_size, &memory);
    const cl_entry *old = parse_exclusion(stored + before, size - before - strlen(rest), &memory);
    for (const cl_entry *entry = old; entry != NULL; entry = entry->next)
        for (const cl_pattern *name = entry->columns; name != NULL; name = name->next)
            if (!still_excludes(now, entry, name))
                return false;
    return old != NULL;
}

static changelog_status check_log(const PGresult *stored, const followed_log *log,
                                  changelog_error *error)
{
    const char *id = PQgetvalue(stored, 0, LOG_ID);

    if (PQntuples(stored) != 1 || strcmp(PQgetvalue(stored, 0, 0), FORMAT) != 0)
        return cl_fail(error, CL_ERROR_REFUSED,
                       "If a newer changelog has written it, use that one.",
                       "the target's table changelog.position is not as this version writes it");
    if (strcmp(PQgetvalue(stored, 0, SOURCE), log->source.text) != 0 ||
        (id[0] != '\0' && strcmp(id, log->id.text) != 0))
        return cl_fail(error, CL_ERROR_REFUSED, AFRESH_HINT,
                       "the target follows another log, of %s", PQgetvalue(stored, 0, SOURCE));
    if (log->filters.text != NULL &&
        strcmp(PQgetvalue(stored, 0, FILTERS), log->filters.text) != 0 &&
        !only_excludes_more(log, PQgetvalue(stored, 0, FILTERS)))
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Only --exclude-columns can change, and must still match the names that it "
                       "had. " AFRESH_HINT,
                       "the target was filled with %s%s, and the subscriber has %s%s",
                       *PQgetvalue(stored, 0, FILTERS) ? "" : "no filters",
                       PQgetvalue(stored, 0, FILTERS), log->filters.size ? "" : "no filters",
                       log->filters.text);
    return CHANGELOG_OK;
}

static changelog_status create(target *copy, const followed_log *log, changelog_error *error)
{
    const definitions *source = &copy->known.tables.records;
    CL_AUTO(cl_buffer) name = sql_literal(log->source.text);
    CL_AUTO(cl_buffer) given = sql_literal(log->filters.text);
    uint32_t last_id = source->count > 0 ? source->all[source->count - 1].id : UINT32_MAX;

    CL_TRY(target_create_schema(copy, "changelog", error));
    return server_run(
        copy->db, error,
        "%s; INSERT INTO changelog.position (format, source, log_id, filters, position, "
        " late_up_to) VALUES (" FORMAT ", %s, '', %s, '%s', '%" PRIu32 "')",
        tables, name.text, given.text, lsn_text(log->start).text, log->start != 0 ? last_id : 0);
}

changelog_status store_open(target *copy, const followed_log *log, const char *subscriber,
                            uint64_t holder, changelog_error *error)
{
    CL_AUTO(cl_buffer) name = sql_literal(subscriber);
    CL_AUTO(cl_buffer) id = sql_literal(log->id.text);
    CL_AUTO(cl_buffer) given = sql_literal(log->filters.text);
    AUTO_RESULT *found = NULL;

    CL_TRY(server_begin(copy->db, READ_COMMITTED, error));
    CL_TRY(server_query(copy->db, &found, error, "SELECT to_regclass('changelog.position')"));
    if (PQgetisnull(found, 0, 0))
        CL_TRY(create(copy, log, error));
    CL_TRY(server_query(copy->db, &found, error, "SELECT * FROM changelog.position FOR UPDATE"));
    CL_TRY(check_log(found, log, error));
    CL_TRY(server_query(copy->db, &found, error, "SELECT to_regclass('changelog.sequences')"));
    if (PQgetisnull(found, 0, 0))
        CL_TRY(server_run(copy->db, error, "%s", later_tables));
    return server_run(copy->db, error,
                      "UPDATE changelog.position SET holder = '%" PRIx64
                      "', log_id = %s, subscriber = %s, filters = %s; COMMIT",
                      holder, id.text, name.text, given.text);
}

static changelog_status load_shape(const PGresult *result, int row, int column,
                                   const changelog_table **shape, changelog_error *error)
{
    CL_AUTO(cl_buffer) bytes = bytes_at(result, row, column);

    *shape = NULL;
    if (bytes.size == 0 ||
        changelog_table_load(bytes.data, bytes.size, shape, error) == CHANGELOG_OK)
        return CHANGELOG_OK;
    return cl_prefix(error, "the target's table changelog.tables is damaged");
}

static changelog_status load_table(target *copy, const PGresult *rows, int row,
                                   changelog_error *error)
{
    copied_table *entry = (copied_table *)effects_table(&copy->rules, result_id(rows, row, 0));
    CL_AUTO(cl_buffer) columns = bytes_at(rows, row, COLUMNS);
    const changelog_table *shape;

    leaf_move(&entry->base, effects_table(&copy->rules, result_id(rows, row, TABLE_ID)));
    if (!PQgetisnull(rows, row, TABLE_NAME))
        table_name_set(&entry->place, PQgetvalue(rows, row, SCHEMA_NAME),
                       PQgetvalue(rows, row, TABLE_NAME));
    if (!PQgetisnull(rows, row, GAP))
        entry->gap = allocated(strdup(PQgetvalue(rows, row, GAP)));
    entry->conflicts = result_number(rows, row, TABLE_CONFLICTS);
    entry->parent = result_id(rows, row, PARENT);
    entry->base.has_beginning = result_flag(rows, row, HAS_BEGINNING);
    entry->base.may_have_rows = result_flag(rows, row, MAY_HAVE_ROWS);
    entry->named_at = lsn_from_text(PQgetvalue(rows, row, NAMED_AT));
    entry->moved_at = lsn_from_text(PQgetvalue(rows, row, MOVED_AT));
    definitions_load(&entry->columns, cl_buffer_span(&columns));
    CL_TRY(load_shape(rows, row, DESCRIPTION, &shape, error));

    changelog_status status =
        shape ? effects_reshape(&copy->rules, &entry->base, shape, error) : CHANGELOG_OK;
    changelog_table_release(shape);
    return status;
}

static changelog_status load_tables(target *copy, changelog_error *error)
{
    AUTO_RESULT *rows = NULL;
    const changelog_table *shape;

    CL_TRY(server_query(copy->db, &rows, error, "SELECT * FROM changelog.tables ORDER BY id"));
    for (int row = 0; row < PQntuples(rows); row++)
        CL_TRY(load_table(copy, rows, row, error));
    CL_TRY(server_query(copy->db, &rows, error,
                        "SELECT id, unnest(fill_columns), unnest(fills) FROM changelog.tables"));
    for (int row = 0; row < PQntuples(rows); row++) {
        CL_TRY(load_shape(rows, row, 2, &shape, error));
        leaf_add_fill(effects_table(&copy->rules, result_id(rows, row, 0)),
                      (known_fill){(int32_t)result_number(rows, row, 1), shape});
        changelog_table_release(shape);
    }
    return CHANGELOG_OK;
}

changelog_status store_load(target *copy, const followed_log *log, sink_position *position,
                            sink_counts *counts, changelog_error *error)
{
    AUTO_RESULT *rows = NULL;

    CL_TRY(server_query(copy->db, &rows, error, "SELECT * FROM changelog.position"));
    CL_TRY(check_log(rows, log, error));

    CL_AUTO(cl_buffer) types = bytes_at(rows, 0, TYPES);
    definitions_load(&copy->types, cl_buffer_span(&types));
    copy->late_up_to = result_id(rows, 0, LATE_UP_TO);
    position->lsn = lsn_from_text(PQgetvalue(rows, 0, POSITION));
    *counts = (sink_counts){result_number(rows, 0, CHANGES), result_number(rows, 0, CONFLICTS)};
    CL_TRY(server_query(copy->db, &rows, error, "SELECT table_id, position FROM changelog.behind"));
    for (int row = 0; row < PQntuples(rows); row++)
        position_add(position, result_id(rows, row, 0))->lsn =
            lsn_from_text(PQgetvalue(rows, row, 1));
    copy->had_tables_behind = position->behind_count > 0;
    copy->has_new_gaps = true;
    return load_tables(copy, error);
}

static void add_text(cl_buffer *sql, const char *text)
{
    if (text != NULL)
        sql_add_literal(sql, text);
    text_add(sql, text ? ", " : "NULL, ");
}

static void add_shape(cl_buffer *sql, const changelog_table *shape)
{
    size_t size = 0;
    const void *bytes = shape ? changelog_table_bytes(shape, &size) : NULL;

    add_bytes(sql, bytes, size);
}

static void add_row(cl_buffer *sql, const copied_table *entry)
{
    const leaf_entry *part = &entry->base;
    const known_fill *fill;

    text_format(sql, "INSERT INTO changelog.tables VALUES ('%" PRIu32 "', '%" PRIu32 "', ",
                part->id, part->table->id);
    add_text(sql, entry->place.schema);
    add_text(sql, entry->place.name);
    add_text(sql, entry->gap);
    text_format(sql, "%" PRId64 ", '%" PRIu32 "', '%d', '%d', '%s', '%s', ", entry->conflicts,
                entry->parent, part->has_beginning, part->may_have_rows,
                lsn_text(entry->named_at).text, lsn_text(entry->moved_at).text);
    add_shape(sql, part->layout.shape);
    text_add(sql, ", ");
    add_bytes(sql, entry->columns.bytes.data, entry->columns.bytes.size);
    text_add(sql, ", ARRAY[");
    for (size_t i = 0; (fill = leaf_fill_at(part, i)) != NULL; i++)
        text_format(sql, "%s%" PRId32, i > 0 ? ", " : "", fill->column_id);
    text_add(sql, "]::int[], ARRAY[");
    for (size_t i = 0; (fill = leaf_fill_at(part, i)) != NULL; i++) {
        text_add(sql, i > 0 ? ", " : "");
        add_shape(sql, fill->owner);
    }
    text_add(sql, "]::bytea[]); ");
}

static void add_unsaved(cl_buffer *sql, const target *copy)
{
    for (size_t i = 0; i < target_touched_count(copy); i++) {
        const copied_table *entry = target_touched(copy, i);

        if (!entry->is_unsaved)
            continue;
        text_format(sql, "DELETE FROM changelog.tables WHERE id = '%" PRIu32 "'; ", entry->base.id);
        if (!copied_table_is_blank(entry))
            add_row(sql, entry);
    }
}

changelog_status store_types(target *copy, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};

    add_unsaved(&sql, copy);
    text_add(&sql, "UPDATE changelog.position SET types = ");
    add_bytes(&sql, copy->types.bytes.data, copy->types.bytes.size);
    return server_run(copy->db, error, "%s", text_string(&sql));
}

changelog_status store_save(target *copy, const sink_position *position, const sink_counts *counts,
                            uint64_t holder, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};
    AUTO_RESULT *held = NULL;

    add_unsaved(&sql, copy);
    if (copy->had_tables_behind)
        text_add(&sql, "DELETE FROM changelog.behind; ");
    for (size_t i = 0; i < position->behind_count; i++)
        text_format(&sql, "INSERT INTO changelog.behind VALUES ('%" PRIu32 "', '%s'); ",
                    position->behind[i].id, lsn_text(position->behind[i].lsn).text);
    copy->had_tables_behind = position->behind_count > 0;
    CL_TRY(server_query(copy->db, &held, error,
                        "%sUPDATE changelog.position SET position = '%s', changes = %" PRId64
                        ", conflicts = %" PRId64 " WHERE holder = '%" PRIx64 "' RETURNING 1",
                        text_string(&sql), lsn_text(position->lsn).text, counts->changes,
                        counts->conflicts, holder));
    return PQntuples(held) == 1 ? CHANGELOG_OK
                                : cl_refuse(error, "another apply has taken over the target");
}
