#include "capture/repair/labels.h"

#include <stdlib.h>

#include "capture/visibility.h"
#include "lib/arrow/literal.h"
#include "state/definitions.h"

enum { LABEL_SIZE = 256, MOST_LABELS = 256 };

/* A type's parts, up to the label with the OID `last_label`. */
typedef struct type_digest {
    uint32_t last_label;
    uint32_t texts;
    uint32_t versions; /* of the labels */
} type_digest;

typedef struct used_label {
    uint32_t xid; /* of the first write; 0 once a look has found the label */
    char *text;
} used_label;

typedef struct typed_column {
    int32_t id;
    uint32_t judged_type; /* 0 before the first look */
    type_digest digest;
    uint32_t first_writer; /* since the last look, or 0 */
    bool opaque;           /* its values are not a few labels */
    used_label *used;
    size_t used_count;
} typed_column;

/* The type of the column's values, or of their elements. */
static uint32_t label_type(const changelog_column *column)
{
    uint32_t element = changelog_column_type_oid(column, CHANGELOG_TYPE_ELEMENT);

    return element ? element : changelog_column_type_oid(column, CHANGELOG_TYPE_BASE);
}

bool column_is_typed(const changelog_column *column)
{
    return label_type(column) >= FIRST_USER_OID;
}

static typed_column *find_column(typed_columns *typed, int32_t id)
{
    for (size_t i = 0; i < typed->count; i++)
        if (typed->each[i].id == id)
            return &typed->each[i];
    typed->each = allocated(reallocarray(typed->each, typed->count + 1, sizeof(typed_column)));
    typed->each[typed->count] = (typed_column){.id = id};
    return &typed->each[typed->count++];
}

static void forget_labels(typed_column *column, bool opaque)
{
    for (size_t i = 0; i < column->used_count; i++)
        free(column->used[i].text);
    free(column->used);
    column->used = NULL;
    column->used_count = 0;
    column->opaque = opaque;
}

static bool add_label(typed_column *column, cl_span text, uint32_t xid)
{
    for (size_t i = 0; i < column->used_count; i++)
        if (cl_span_is(text, column->used[i].text))
            return false;
    if (column->used_count == MOST_LABELS || text.size >= LABEL_SIZE) {
        forget_labels(column, true);
        return true;
    }
    column->used =
        allocated(reallocarray(column->used, column->used_count + 1, sizeof(used_label)));
    column->used[column->used_count++] =
        (used_label){xid, allocated(strndup(text.size ? (const char *)text.data : "", text.size))};
    return true;
}

static bool add_elements(typed_column *column, cl_span text, uint32_t xid)
{
    CL_AUTO(cl_buffer) room = {0};
    cl_span rest;
    cl_cell element;
    bool is_flat = cl_literal_open_array(text, &rest);
    bool is_new = false;

    text_reserve(&room, text.size);
    while (is_flat && rest.size > 0 && !column->opaque) {
        is_flat = cl_literal_next_element(&rest, room.data, &element);
        if (is_flat && element.tag != CL_NULL)
            is_new |= add_label(column, cl_cell_span(&element), xid);
    }
    if (!is_flat)
        forget_labels(column, true);
    return is_new || !is_flat;
}

bool labels_note(typed_columns *typed, const changelog_column *column, changelog_value value,
                 uint32_t xid)
{
    const char *bytes;
    size_t size;

    if (!changelog_value_bytes(value, &bytes, &size))
        return false;

    typed_column *own = find_column(typed, changelog_column_id(column));
    cl_span text = {(const uint8_t *)bytes, size};
    if (own->first_writer == 0 || (xid != 0 && xid_precedes(xid, own->first_writer)))
        own->first_writer = xid;
    if (own->opaque)
        return false;
    if (changelog_column_type_oid(column, CHANGELOG_TYPE_ELEMENT) != 0)
        return add_elements(own, text, xid);
    return add_label(own, text, xid);
}

void labels_forget_values(typed_columns *typed)
{
    for (size_t i = 0; i < typed->count; i++) {
        forget_labels(&typed->each[i], false);
        typed->each[i].first_writer = 0;
    }
}

static type_digest digest_of(const PGresult *parts, row_range rows, uint32_t last_label)
{
    type_digest digest = {0};

    for (int row = rows.first; row < rows.end; row++) {
        uint32_t label = result_id(parts, row, PART_LABEL);

        if (label > last_label)
            break;
        digest.last_label = label;
        digest.texts = hash_field(digest.texts, parts, row, PART_TEXT);
        if (label != 0)
            digest.versions = hash_field(digest.versions, parts, row, PART_VERSION);
    }
    return digest;
}

/* A label that got its text after it was written to the log meant another label then. */
static bool still_means(const used_label *used, const PGresult *parts, row_range rows, bool touched)
{
    for (int row = rows.first; row < rows.end; row++)
        if (strcmp(PQgetvalue(parts, row, PART_TEXT), used->text) == 0)
            return !touched || used->xid == 0 ||
                   !xid_precedes(used->xid, result_id(parts, row, PART_VERSION));
    return false;
}

/* Each counts once, or a look during the reload that it causes would ask for another. */
static bool forget_stale_labels(typed_column *column, const PGresult *parts, row_range rows,
                                bool touched)
{
    size_t count = column->used_count;

    column->used_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (still_means(&column->used[i], parts, rows, touched))
            column->used[column->used_count++] = (used_label){.text = column->used[i].text};
        else
            free(column->used[i].text);
    }
    return column->used_count < count;
}

static bool was_touched_since(uint32_t xid, const PGresult *parts, row_range rows, bool only_labels)
{
    for (int row = rows.first; xid != 0 && row < rows.end; row++)
        if ((!only_labels || result_id(parts, row, PART_LABEL) != 0) &&
            !xid_precedes(result_id(parts, row, PART_VERSION), xid))
            return true;
    return false;
}

static bool judge_column(typed_column *own, const changelog_column *column, const PGresult *parts)
{
    uint32_t type = label_type(column);
    row_range rows = rows_of(parts, changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED));
    type_digest now = digest_of(parts, rows, UINT32_MAX);
    bool is_known = own->judged_type == type;
    bool touched = !is_known || now.versions != own->digest.versions;
    bool is_enum = rows.first < rows.end && result_id(parts, rows.first, PART_LABEL) != 0 &&
                   result_id(parts, rows.first, PART_TYPE) == type;
    bool stale =
        is_known && digest_of(parts, rows, own->digest.last_label).texts != own->digest.texts;

    if (!is_enum)
        forget_labels(own, true);
    if (own->opaque)
        stale |= touched && was_touched_since(own->first_writer, parts, rows, is_known);
    else
        stale |= forget_stale_labels(own, parts, rows, touched);
    own->judged_type = type;
    own->digest = now;
    own->first_writer = 0;
    return stale;
}

bool labels_judge(typed_columns *typed, const changelog_table *shape, const server_catalog *found)
{
    CL_AUTO(typed_columns) before = *typed;
    bool stale = false;

    *typed = (typed_columns){0};
    for (size_t i = 0; i < changelog_table_column_count(shape); i++) {
        const changelog_column *column = changelog_table_column(shape, i);

        if (!column_is_typed(column))
            continue;

        typed_column *former = find_column(&before, changelog_column_id(column));
        typed_column *own = find_column(typed, former->id);
        *own = *former;
        *former = (typed_column){0};
        stale |= judge_column(own, column, found->type_parts);
    }
    return stale;
}

void labels_write(cl_buffer *out, const typed_columns *typed)
{
    cl_pack_array(out, typed->count);
    for (const typed_column *each = typed->each; each < typed->each + typed->count; each++) {
        const uint32_t numbers[] = {
            (uint32_t)each->id, each->judged_type,     each->digest.last_label,
            each->digest.texts, each->digest.versions, each->first_writer,
            each->opaque};

        for (size_t i = 0; i < CL_LENGTH(numbers); i++)
            cl_pack_uint(out, numbers[i]);
        cl_pack_array(out, each->used_count);
        for (size_t i = 0; i < each->used_count; i++) {
            cl_pack_uint(out, each->used[i].xid);
            cl_pack_name(out, each->used[i].text);
        }
    }
}

static uint32_t read_number(cl_cursor *in)
{
    return (uint32_t)cl_read_uint(in, UINT32_MAX);
}

void labels_read(cl_cursor *in, typed_columns *typed)
{
    for (size_t left = cl_read_array(in, 0); left > 0 && !in->fault; left--) {
        typed_column *column = find_column(typed, (int32_t)read_number(in));

        column->judged_type = read_number(in);
        column->digest.last_label = read_number(in);
        column->digest.texts = read_number(in);
        column->digest.versions = read_number(in);
        column->first_writer = read_number(in);
        column->opaque = read_number(in);
        for (size_t labels = cl_read_array(in, 0); labels > 0 && !in->fault; labels--) {
            uint32_t xid = read_number(in);

            add_label(column, cl_read_bytes(in), xid);
        }
    }
}

void typed_columns_free(typed_columns *typed)
{
    labels_forget_values(typed);
    free(typed->each);
    *typed = (typed_columns){0};
}
