#include "capture/pgoutput/copy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "capture/catalog/value_text.h"
#include "capture/pgoutput/access.h"
#include "capture/pgoutput/recode.h"
#include "lib/objects.h"

enum { BLOCK_SIZE = 8192, ROW_OVERHEAD = 28 };
/* What the check selects before the table's columns. */
enum { NOW_ID, NOW_STORAGE, NOW_ROOT, NOW_COLUMNS };

struct table_copy {
    session *db;
    reading *all;
    inquiry *ask;
    snapshot_range range;
    full_table full;
    translation made;
    enum { BEGINNING, ASKING, CHECKING, READING, RELEASING, DONE } phase;
    uint32_t through;
    cl_buffer name;  /* of that table, in SQL */
    cl_buffer query; /* for the rows */
    int64_t bytes_read;

    composer out;
    int64_t counted;
    int64_t changes_taken;
    row_workspace work;
    wire_row row;
    wire_row no_row;
};

void copy_free(table_copy *copy)
{
    if (copy == NULL)
        return;
    full_table_free(&copy->full);
    changelog_table_release(copy->made.shape);
    cl_arena_free(&copy->made.memory);
    cl_buffer_free(&copy->name);
    cl_buffer_free(&copy->query);
    composer_free(&copy->out);
    cl_arena_free(&copy->work.strings);
    free(copy);
}

static changelog_status fail_outdated(table_copy *copy, changelog_error *error)
{
    TEXT_COPY(copy->db->sqlstate, SNAPSHOT_OUTDATED);
    return cl_fail_transient(
        error, "table %s was truncated, rewritten, altered or dropped after the snapshot was taken",
        text_string(&copy->full.table.name));
}

static changelog_status describe(table_copy *copy, changelog_error *error)
{
    full_table *full = &copy->full;
    int row = relation_row(copy->all, copy->range.relation);

    if (row >= 0)
        CL_TRY(select_table(copy->all, row, full, error));
    if (!full->is_selected)
        return fail_outdated(copy, error);
    CL_TRY(describe_table(copy->all, full, error));
    if (full->table.may_leak) {
        TEXT_COPY(copy->db->sqlstate, UNDEFINED_COLUMN);
        *error = full->leak;
        return error->code;
    }
    CL_TRY(shape_table(copy->all, full, &copy->made.shape, error));

    size_t count = changelog_table_column_count(copy->made.shape);
    copy->made.sources = allocated(cl_arena_alloc(&copy->made.memory, count * sizeof(size_t)));
    for (size_t i = 0; i < count; i++)
        copy->made.sources[i] = i;
    return CHANGELOG_OK;
}

table_copy *copy_begin(session *db, reading *all, inquiry *ask, const stock_options *options,
                       snapshot_range range, frame_queue *out)
{
    table_copy *copy = allocated(calloc(1, sizeof(*copy)));
    cl_writer_options packing = options->writer;

    copy->db = db;
    copy->all = all;
    copy->ask = ask;
    copy->range = range;
    packing.repeat_schemas = true;
    composer_open_stream(&copy->out, &packing, NULL, frame_queue_add, out);
    return copy;
}

static changelog_status send_question(table_copy *copy, changelog_error *error)
{
    static const cl_event reload = {.reason = "snapshot"};

    copy->db->sqlstate[0] = '\0';
    CL_TRY(describe(copy, error));
    if (copy->range.truncate) {
        CL_TRY(composer_add(&copy->out, copy->made.shape,
                            (cl_change){CHANGELOG_TRUNCATE, .event = &reload}, error));
        CL_TRY(composer_flush(&copy->out, error));
    }
    copy->phase = copy->full.table.partitioned ? DONE : ASKING;
    if (copy->phase == DONE)
        return CHANGELOG_OK;
    /* Locks on thousands of tables would not fit in the server's lock table. */
    return access_send(
        copy->db, &copy->full,
        "SAVEPOINT copying; SET LOCAL row_security = off; " TEXT_SETTINGS("SET LOCAL"), error);
}

static void add_conditions(table_copy *copy, const PGresult *access)
{
    const full_table *full = &copy->full;
    snapshot_range range = copy->range;
    cl_buffer *sql = &copy->query;

    if (!PQgetisnull(access, 0, ACCESS_FILTER))
        text_format(sql, " AND (%s)", PQgetvalue(access, 0, ACCESS_FILTER));
    if (!PQgetisnull(access, 0, ACCESS_BOUNDS))
        text_format(sql, " AND %s", PQgetvalue(access, 0, ACCESS_BOUNDS));
    /* Without the right to read a row's place, the first range has to take all rows. */
    if (!result_flag(access, 0, ACCESS_WHOLE)) {
        text_add(sql, range.first_block > 0 ? " AND false" : "");
        return;
    }
    if (full->table.stands_for_partitions) {
        CL_AUTO(cl_buffer) ids = id_list_text(&full->partitions, ',');

        text_format(sql, " AND tableoid = ANY ('{%s}'::oid[])", ids.text);
    } else if (copy->through != full->table.id) {
        text_format(sql, " AND tableoid = '%" PRIu32 "'::oid", full->table.id);
    }
    if (range.first_block > 0)
        text_format(sql, " AND ctid >= '(%" PRId64 ",0)'::tid", range.first_block);
    if (range.end_block != SNAPSHOT_LAST_BLOCK)
        text_format(sql, " AND ctid < '(%" PRId64 ",0)'::tid", range.end_block);
}

/* A statement finds tables and columns by their present names, so one without rows goes first. */
static changelog_status send_check(table_copy *copy, const PGresult *access, changelog_error *error)
{
    const cl_description *shape = &copy->made.shape->description;
    uint32_t id = copy->full.table.id;

    copy->through = result_id(access, 0, ACCESS_THROUGH);

    cl_relation through = relation_at(copy->all, relation_row(copy->all, copy->through));
    sql_add_quoted(&copy->name, through.schema, '"', "\"");
    text_add_char(&copy->name, '.');
    sql_add_quoted(&copy->name, through.name, '"', "\"");
    text_add(&copy->query, "SELECT ");
    for (size_t i = 0; i < shape->column_count; i++) {
        text_add(&copy->query, i > 0 ? ", " : "");
        sql_add_quoted(&copy->query, shape->columns[i].name, '"', "\"");
    }
    text_format(&copy->query, " FROM %s%s WHERE true",
                copy->through == id && !copy->full.table.stands_for_partitions ? "ONLY " : "",
                text_string(&copy->name));
    add_conditions(copy, access);

    CL_AUTO(cl_buffer) literal = sql_literal(text_string(&copy->name));
    copy->phase = CHECKING;
    return server_send(copy->db, error,
                       "SELECT %s::regclass::oid, pg_relation_filenode('%" PRIu32
                       "'::oid), pg_partition_root('%" PRIu32 "'::oid)::oid, t.* "
                       "FROM (SELECT) AS one LEFT JOIN (%s LIMIT 0) AS t ON true",
                       literal.text, id, id, text_string(&copy->query));
}

/* Other storage has other blocks, so a table can be read from it only as a whole. */
static bool accepts_truncated(const table_copy *copy)
{
    return copy->range.accepts_truncated && copy->range.first_block == 0 &&
           copy->range.end_block == SNAPSHOT_LAST_BLOCK;
}

static bool is_unchanged(const table_copy *copy, const PGresult *now)
{
    const cl_description *shape = &copy->made.shape->description;
    const PGresult *attributes = copy->all->of[ATTRIBUTES];
    row_range columns = rows_of(attributes, copy->through);

    for (int i = 0; i < (int)shape->column_count; i++) {
        int row = attribute_named(copy->all, columns, shape->columns[i].name, i);

        if (row < 0 ||
            PQftablecol(now, NOW_COLUMNS + i) != result_number(attributes, row, ATTRIBUTE_NUMBER) ||
            PQftype(now, NOW_COLUMNS + i) != shape->columns[i].types[CHANGELOG_TYPE_BASE].oid)
            return false;
    }
    return result_id(now, 0, NOW_ID) == copy->through &&
           (copy->through == copy->full.table.id ||
            result_id(now, 0, NOW_ROOT) == shape->relations[CHANGELOG_ROOT].id) &&
           (copy->full.table.stands_for_partitions || accepts_truncated(copy) ||
            result_id(now, 0, NOW_STORAGE) == shape->storage);
}

static changelog_status send_copy(table_copy *copy, changelog_error *error)
{
    copy->phase = READING;
    if (copy->range.counts_only)
        return server_send(copy->db, error, "SELECT count(*) FROM (%s) AS t", copy->query.text);
    return server_send(copy->db, error, "COPY (%s) TO STDOUT (ENCODING '%s')", copy->query.text,
                       PQparameterStatus(copy->db->connection, "server_encoding"));
}

static cl_span unescaped(cl_span field, cl_arena *room)
{
    static const char letters[] = "bfnrtv";
    uint8_t *plain = allocated(cl_arena_alloc(room, field.size));
    size_t size = 0;

    for (size_t i = 0; i < field.size; i++) {
        bool is_escape = field.data[i] == '\\' && i + 1 < field.size;
        const char *letter =
            is_escape ? memchr(letters, field.data[i + 1], sizeof(letters) - 1) : NULL;

        i += is_escape;
        plain[size++] = letter ? (uint8_t) "\b\f\n\r\t\v"[letter - letters] : field.data[i];
    }
    return (cl_span){plain, size};
}

/* A line of COPY's text format. */
static changelog_status add_line(table_copy *copy, cl_span line, changelog_error *error)
{
    size_t count = changelog_table_column_count(copy->made.shape);
    const uint8_t *end = line.data + line.size - 1;
    const uint8_t *at = line.data;
    bool has_escapes = memchr(line.data, '\\', line.size) != NULL;

    cl_arena_reset(&copy->work.strings);
    copy->bytes_read += (int64_t)line.size + ROW_OVERHEAD;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *stop = i + 1 == count ? end : memchr(at, '\t', (size_t)(end - at));

        if (stop == NULL)
            return cl_refuse(error, "the server sent a malformed row");

        cl_span field = {at, (size_t)(stop - at)};
        if (has_escapes && cl_span_is(field, "\\N"))
            copy->row.cells[i].tag = CL_NULL;
        else if (has_escapes && memchr(field.data, '\\', field.size) != NULL)
            cl_set_string(&copy->row.cells[i], CL_STR, unescaped(field, &copy->work.strings));
        else
            cl_set_string(&copy->row.cells[i], CL_STR, field);
        at = stop + 1;
    }
    if (copy->ask != NULL)
        CL_TRY(recode_cells(copy->ask, copy->row.cells, count, &copy->work.strings, error));
    return row_add(&copy->work, &copy->made, CHANGELOG_SNAPSHOT, &copy->no_row, &copy->row,
                   &copy->out, error);
}

static changelog_status release(table_copy *copy, changelog_error *error)
{
    copy->phase = RELEASING;
    CL_TRY(composer_flush(&copy->out, error));
    return server_send(copy->db, error, "ROLLBACK TO copying; RELEASE copying");
}

/* Goes on until there is a frame. */
static changelog_status read_lines(table_copy *copy, changelog_error *error)
{
    const frame_queue *frames = copy->out.context;
    cl_span line;

    while (frame_queue_is_empty(frames)) {
        changelog_status status = server_copy_data(copy->db, &line, error);

        if (status != CHANGELOG_OK)
            return status == CHANGELOG_END ? release(copy, error) : status;
        CL_TRY(add_line(copy, line, error));
    }
    return CHANGELOG_OK;
}

static changelog_status take_answer(table_copy *copy, changelog_error *error)
{
    AUTO_RESULT *answer = NULL;

    CL_TRY(server_poll(copy->db, &answer, error));
    switch (copy->phase) {
    case ASKING:
        /* The name of a table that is gone is its number. */
        if (strcmp(PQgetvalue(answer, 0, ACCESS_NAME), PQgetvalue(answer, 0, 0)) == 0)
            return accepts_truncated(copy) && !copy->range.truncate ? release(copy, error)
                                                                    : fail_outdated(copy, error);
        CL_TRY(access_judge(copy->db, answer, 0, error));
        if (relation_row(copy->all, result_id(answer, 0, ACCESS_THROUGH)) < 0)
            return fail_outdated(copy, error);
        return send_check(copy, answer, error);
    case CHECKING:
        return is_unchanged(copy, answer) ? send_copy(copy, error) : fail_outdated(copy, error);
    case READING:
        copy->counted = result_number(answer, 0, 0);
        return release(copy, error);
    default:
        copy->phase = DONE;
        return CHANGELOG_OK;
    }
}

changelog_status copy_step(table_copy *copy, changelog_error *error)
{
    if (copy->phase == BEGINNING)
        return send_question(copy, error);
    if (copy->phase == DONE)
        return CHANGELOG_END;

    changelog_status status = copy->phase == READING && !copy->range.counts_only
                                  ? read_lines(copy, error)
                                  : take_answer(copy, error);
    if (session_failed_with(copy->db, UNDEFINED_TABLE) ||
        session_failed_with(copy->db, UNDEFINED_COLUMN) ||
        session_failed_with(copy->db, UNDEFINED_SCHEMA))
        return fail_outdated(copy, error);
    return status;
}

int64_t copy_take_changes(table_copy *copy)
{
    const cl_writer *writer = &copy->out.writer;
    int64_t before = copy->changes_taken;

    copy->changes_taken = copy->counted + (int64_t)(writer->changes - writer->builder.changes);
    return copy->changes_taken - before;
}

int64_t copy_blocks_read(const table_copy *copy)
{
    return copy->bytes_read / BLOCK_SIZE;
}
