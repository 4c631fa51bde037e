#include "format/description.h"

void cl_relation_write(cl_buffer *out, const cl_relation *relation)
{
    cl_pack_array(out, 3);
    cl_pack_uint(out, relation->id);
    cl_pack_name(out, relation->schema);
    cl_pack_name(out, relation->name);
}

cl_relation cl_relation_read(cl_cursor *in, cl_arena *arena)
{
    size_t length = cl_read_array(in, 3);
    cl_relation relation;

    relation.id = (uint32_t)cl_read_uint(in, UINT32_MAX);
    relation.schema = cl_read_name(in, arena);
    relation.name = cl_read_name(in, arena);
    cl_skip(in, length - 3);
    return relation;
}

static void write_type(cl_buffer *out, const cl_type *type)
{
    cl_pack_array(out, 3);
    cl_pack_uint(out, type->oid);
    cl_pack_name(out, type->name);
    cl_pack_int(out, type->modifier);
}

static cl_type read_type(cl_cursor *in, cl_arena *arena)
{
    size_t length = cl_read_array(in, 3);
    cl_type type;

    type.oid = (uint32_t)cl_read_uint(in, UINT32_MAX);
    type.name = cl_read_name(in, arena);
    type.modifier = (int32_t)cl_read_int(in);
    cl_skip(in, length - 3);
    return type;
}

static void write_column(cl_buffer *out, const cl_column *column)
{
    const cl_type *types = column->types;
    size_t levels = types[CHANGELOG_TYPE_ELEMENT].oid                                      ? 3
                    : types[CHANGELOG_TYPE_BASE].oid != types[CHANGELOG_TYPE_DECLARED].oid ? 2
                                                                                           : 1;

    cl_pack_array(out, 5 + levels);
    cl_pack_int(out, column->id);
    cl_pack_name(out, column->name);
    cl_pack_uint(out, column->kind);
    cl_pack_uint(out, column->flags);
    cl_cell_write(out, column->kind, &column->fill);
    for (size_t level = 0; level < levels; level++)
        write_type(out, &types[level]);
}

static bool read_column(cl_cursor *in, cl_arena *arena, cl_column *column)
{
    size_t length = cl_read_array(in, 6);
    cl_type *types = column->types;
    uint64_t kind;

    column->id = (int32_t)cl_read_uint(in, INT32_MAX);
    column->name = cl_read_name(in, arena);
    kind = cl_read_uint(in, UINT32_MAX);
    if (kind > CL_LAST_KIND)
        return cl_too_new(in, "an unknown kind of column");
    column->kind = (changelog_kind)kind;
    column->flags = (unsigned)cl_read_uint(in, UINT32_MAX);
    column->fill = cl_cell_read(in, column->kind);
    types[CHANGELOG_TYPE_DECLARED] = read_type(in, arena);
    types[CHANGELOG_TYPE_BASE] = length > 6 ? read_type(in, arena) : types[CHANGELOG_TYPE_DECLARED];
    types[CHANGELOG_TYPE_ELEMENT] = length > 7 ? read_type(in, arena) : (cl_type){0, "", -1};
    cl_skip(in, length - CL_MIN(length, 8));
    return !in->fault;
}

static void read_columns(cl_cursor *in, cl_arena *arena, cl_description *description)
{
    size_t count = cl_read_array(in, 0);

    if (count > CL_MAX_COLUMNS || description->columns) {
        cl_malformed(in, "a table has too many columns");
        return;
    }
    description->column_count = count;
    description->columns = cl_cursor_alloc(in, arena, count * sizeof(cl_column));
    for (size_t i = 0; i < count && !in->fault; i++)
        read_column(in, arena, &description->columns[i]);
}

static void write_key(cl_buffer *out, const char *name, const cl_key *key)
{
    cl_pack_name(out, name);
    cl_pack_array(out, key->count);
    for (size_t i = 0; i < key->count; i++)
        cl_pack_uint(out, key->columns[i]);
}

static void read_key(cl_cursor *in, cl_arena *arena, cl_key *key)
{
    key->count = cl_read_array(in, 0);
    if (key->count > CL_MAX_KEY_COLUMNS)
        cl_malformed(in, "a key has too many columns");
    key->columns = cl_cursor_alloc(in, arena, key->count * sizeof(size_t));
    for (size_t i = 0; i < key->count && !in->fault; i++)
        key->columns[i] = (size_t)cl_read_uint(in, CL_MAX_COLUMNS);
}

static bool key_fits(const cl_key *key, size_t column_count)
{
    for (size_t i = 0; i < key->count; i++)
        if (key->columns[i] >= column_count)
            return false;
    return true;
}

static const char relation_keys[3][6] = {
    [CHANGELOG_REPORTED] = "table", [CHANGELOG_LEAF] = "leaf", [CHANGELOG_ROOT] = "root"};

void cl_description_write(cl_buffer *out, const cl_description *description)
{
    const cl_relation *relations = description->relations;
    uint32_t id = relations[CHANGELOG_REPORTED].id;
    char identity[] = {(char)description->identity, '\0'};

    cl_pack_map(out, 6U + description->partitioned + (relations[CHANGELOG_LEAF].id != id) +
                         (relations[CHANGELOG_ROOT].id != id));
    for (size_t i = 0; i < CL_LENGTH(relation_keys); i++) {
        if (i == CHANGELOG_REPORTED || relations[i].id != id) {
            cl_pack_name(out, relation_keys[i]);
            cl_relation_write(out, &relations[i]);
        }
    }
    if (description->partitioned) {
        cl_pack_name(out, "partitioned");
        cl_pack_bool(out, true);
    }
    cl_pack_name(out, "storage");
    cl_pack_uint(out, description->storage);
    cl_pack_name(out, "identity");
    cl_pack_name(out, identity);
    write_key(out, "key", &description->key);
    write_key(out, "primary_key", &description->primary_key);
    cl_pack_name(out, "columns");
    cl_pack_array(out, description->column_count);
    for (size_t i = 0; i < description->column_count; i++)
        write_column(out, &description->columns[i]);
}

static void read_field(cl_cursor *in, cl_arena *arena, cl_description *description)
{
    cl_span key = cl_read_bytes(in);

    for (size_t i = 0; i < CL_LENGTH(relation_keys); i++) {
        if (cl_span_is(key, relation_keys[i])) {
            description->relations[i] = cl_relation_read(in, arena);
            return;
        }
    }
    if (cl_span_is(key, "partitioned"))
        description->partitioned = cl_read_bool(in);
    else if (cl_span_is(key, "storage"))
        description->storage = cl_read_uint(in, UINT64_MAX);
    else if (cl_span_is(key, "identity"))
        description->identity = (changelog_identity)cl_read_name(in, arena)[0];
    else if (cl_span_is(key, "key"))
        read_key(in, arena, &description->key);
    else if (cl_span_is(key, "primary_key"))
        read_key(in, arena, &description->primary_key);
    else if (cl_span_is(key, "columns"))
        read_columns(in, arena, description);
    else
        cl_skip(in, 1);
}

bool cl_description_read(cl_cursor *in, cl_arena *arena, cl_description *description)
{
    cl_relation *relations = description->relations;

    *description = (cl_description){0};
    for (size_t left = cl_read_map(in); left && !in->fault; left--)
        read_field(in, arena, description);
    if (in->fault || !relations[CHANGELOG_REPORTED].name || !description->columns ||
        !description->identity || !strchr("dnfi", (int)description->identity))
        return cl_malformed(in, "a table description is incomplete");
    if (!key_fits(&description->key, description->column_count) ||
        !key_fits(&description->primary_key, description->column_count))
        return cl_malformed(in, "a key has a column that its table lacks");
    for (size_t i = 0; i < CL_LENGTH(relation_keys); i++)
        if (!relations[i].name)
            relations[i] = relations[CHANGELOG_REPORTED];
    return true;
}

const char **cl_description_names(const cl_description *description, cl_arena *arena)
{
    const char **names =
        (const char **)cl_arena_alloc(arena, description->column_count * sizeof(char *));

    for (size_t i = 0; names && i < description->column_count; i++)
        names[i] = description->columns[i].name;
    return names;
}

const char *cl_description_marked_key(const cl_description *description, const bool *marks)
{
    for (size_t i = 0; i < description->key.count; i++)
        if (marks[description->key.columns[i]])
            return description->columns[description->key.columns[i]].name;
    return NULL;
}

/* A key that loses a column is no key. */
static cl_key key_without(const cl_key *key, const bool *dropped, cl_arena *arena)
{
    cl_key result = {key->count, cl_arena_zeroed(arena, key->count * sizeof(size_t))};

    for (size_t i = 0; result.columns && i < key->count; i++) {
        if (dropped[key->columns[i]])
            result.count = 0;
        for (size_t column = 0; column < key->columns[i]; column++)
            result.columns[i] += !dropped[column];
    }
    return result;
}

bool cl_description_without(const cl_description *description, const bool *dropped, cl_arena *arena,
                            cl_description *result, size_t *origins)
{
    cl_description rest = *description;

    rest.columns = cl_arena_alloc(arena, description->column_count * sizeof(cl_column));
    rest.key = key_without(&description->key, dropped, arena);
    rest.primary_key = key_without(&description->primary_key, dropped, arena);
    rest.column_count = 0;
    if (arena->failed)
        return false;
    for (size_t i = 0; i < description->column_count; i++) {
        if (!dropped[i]) {
            origins[rest.column_count] = i;
            rest.columns[rest.column_count++] = description->columns[i];
        }
    }
    *result = rest;
    return true;
}
