#include "state/replica.h"

#include <endian.h>

bool replica_wants(const replica *copy, uint32_t table_id)
{
    return copy->wanted.count == 0 || id_list_has(&copy->wanted, table_id);
}

static bool keeps_rows(const replica *copy, const replica_leaf *part)
{
    return part->defect == NULL && replica_wants(copy, part->base.table->id);
}

/* The key in the store. It is empty if an identifying cell is unknown. */
static cl_span key_of(replica *copy, const layout *columns, const fingerprint *cells)
{
    fingerprint chosen[MOST_COLUMNS];
    size_t count = 0;

    for (size_t i = 0; i < columns->width; i++) {
        if (!columns->roles[i].identifies)
            continue;
        if (cells[i] == FINGERPRINT_UNKNOWN)
            return (cl_span){0};
        chosen[count++] = htobe64(cells[i]);
    }
    if (!columns->has_key) {
        chosen[0] = fingerprint_cells(&copy->prints, chosen, count);
        count = 1;
    }
    copy->key.size = 0;
    text_add_bytes(&copy->key, (const char *)chosen, count * sizeof(fingerprint));
    return cl_buffer_span(&copy->key);
}

/* A stored row is the struct up to its last cell, and then the label. */
static size_t size_before_label(size_t width)
{
    return offsetof(replica_row, cells) + width * sizeof(fingerprint);
}

static void unpack(cl_span stored, size_t width, replica_row *row)
{
    size_t head = size_before_label(width);

    memcpy(row, stored.data, head);
    memcpy(row->label.text, stored.data + head, stored.size - head);
    row->label.text[stored.size - head] = '\0';
}

static changelog_status load(replica *copy, const replica_leaf *part, cl_span key, replica_row *row,
                             changelog_error *error)
{
    CL_TRY(row_store_get(copy->store, part->set, key, &copy->bytes, error));
    unpack(cl_buffer_span(&copy->bytes), part->base.layout.width, row);
    return CHANGELOG_OK;
}

static changelog_status save(replica *copy, replica_leaf *part, cl_span key, const replica_row *row,
                             changelog_error *error)
{
    if (row->copies == 0)
        return row_store_remove(copy->store, part->set, key, error);
    if (part->set == 0)
        part->set = ++copy->last_set;
    copy->bytes.size = 0;
    text_add_bytes(&copy->bytes, (const char *)row, size_before_label(part->base.layout.width));
    text_add(&copy->bytes, row->label.text);
    return row_store_put(copy->store, part->set, key, cl_buffer_span(&copy->bytes), error);
}

void replica_fingerprint(replica *copy, const layout *columns, changelog_change change,
                         fingerprint *cells)
{
    for (size_t i = 0; i < columns->width; i++)
        cells[i] = fingerprint_value(&copy->prints, changelog_change_after(change, i));
}

changelog_status replica_take(replica *copy, replica_leaf *part, const fingerprint *cells,
                              replica_row *row, changelog_error *error)
{
    cl_span key = key_of(copy, &part->base.layout, cells);

    CL_TRY(load(copy, part, key, row, error));
    row->copies--;
    return save(copy, part, key, row, error);
}

/* `defect` is what the leaf has if the row's identity is unknown. */
static changelog_status add(replica *copy, replica_leaf *part, replica_row *row, const char *defect,
                            changelog_error *error)
{
    cl_span key = key_of(copy, &part->base.layout, row->cells);
    replica_row equal;

    if (key.size == 0) {
        part->defect = defect;
        return CHANGELOG_OK;
    }
    if (!part->base.layout.has_key) {
        changelog_status found = load(copy, part, key, &equal, error);

        CL_TRY(CL_MIN(found, CHANGELOG_OK));
        if (found == CHANGELOG_OK)
            row->copies += equal.copies;
    }
    return save(copy, part, key, row, error);
}

/* CHANGELOG_END if the copy lacks the change's old row. With `in_place`, the row stays. */
static changelog_status find_old_row(replica *copy, replica_leaf *part, changelog_change change,
                                     bool in_place, replica_row *row, changelog_error *error)
{
    const layout *columns = &part->base.layout;

    for (size_t i = 0; i < columns->width; i++)
        if (columns->roles[i].identifies)
            row->cells[i] = fingerprint_value(&copy->prints, changelog_change_before(change, i));
    if (in_place)
        return load(copy, part, key_of(copy, columns, row->cells), row, error);
    return replica_take(copy, part, row->cells, row, error);
}

static bool keeps_key(const layout *columns, changelog_change change)
{
    for (size_t i = 0; i < columns->width; i++)
        if (columns->roles[i].identifies && changelog_change_touches(change, i))
            return false;
    return columns->has_key;
}

static changelog_status put_row(effects *rules, leaf_entry *base, changelog_change change,
                                changelog_error *error)
{
    replica *copy = rules->copy;
    replica_leaf *part = (replica_leaf *)base;
    bool in_place = keeps_key(&base->layout, change);
    changelog_status found = CHANGELOG_END;
    replica_row row;

    if (!keeps_rows(copy, part))
        return CHANGELOG_OK;
    if (changelog_change_op(change) == CHANGELOG_UPDATE)
        found = find_old_row(copy, part, change, in_place, &row, error);
    CL_TRY(CL_MIN(found, CHANGELOG_OK));
    for (size_t i = 0; i < base->layout.width; i++) {
        changelog_value value = changelog_change_after(change, i);

        if (found != CHANGELOG_OK || changelog_value_state(value) != CHANGELOG_UNCHANGED)
            row.cells[i] = fingerprint_value(&copy->prints, value);
    }
    if (found != CHANGELOG_OK || !in_place)
        row_label_of(&base->layout, change, &copy->bytes, &row.label);
    row.copies = 1;
    return add(copy, part, &row, "the log has a row without its key", error);
}

static changelog_status remove_row(effects *rules, leaf_entry *base, changelog_change change,
                                   changelog_error *error)
{
    replica_leaf *part = (replica_leaf *)base;
    replica_row row;

    if (!keeps_rows(rules->copy, part))
        return CHANGELOG_OK;

    changelog_status found = find_old_row(rules->copy, part, change, false, &row, error);
    return CL_MIN(found, CHANGELOG_OK);
}

static changelog_status empty_leaf(effects *rules, leaf_entry *base, changelog_change change,
                                   changelog_error *error)
{
    replica_leaf *part = (replica_leaf *)base;

    (void)change;
    part->defect = NULL;
    return row_store_clear(((replica *)rules->copy)->store, part->set, error);
}

typedef struct scan {
    size_t width;
    replica_visitor *visit;
    void *context;
} scan;

static changelog_status visit_stored(void *context, cl_span stored, changelog_error *error)
{
    const scan *reading = context;
    replica_row row;

    unpack(stored, reading->width, &row);
    return reading->visit(reading->context, &row, error);
}

changelog_status replica_scan(replica *copy, const replica_leaf *part, replica_visitor *visit,
                              void *context, changelog_error *error)
{
    scan reading = {part->base.layout.width, visit, context};

    return row_store_scan(copy->store, part->set, visit_stored, &reading, error);
}

typedef struct migration {
    replica *copy;
    replica_leaf *part;
    const column_origin *origins;
    fingerprint fills[MOST_COLUMNS];
} migration;

static changelog_status migrate_row(void *context, replica_row *row, changelog_error *error)
{
    const migration *move = context;
    size_t width = move->part->base.layout.width;
    fingerprint cells[MOST_COLUMNS];

    for (size_t i = 0; i < width; i++) {
        size_t from = move->origins[i].column;

        cells[i] = from == CHANGELOG_NO_COLUMN ? move->fills[i] : row->cells[from];
    }
    memcpy(row->cells, cells, width * sizeof(fingerprint));
    return add(move->copy, move->part, row,
               "its rows are told apart by a column whose values the log lacks", error);
}

static bool rows_fit(const layout *before, const layout *after, const column_origin *origins)
{
    if (before->width != after->width || before->has_key != after->has_key)
        return false;
    for (size_t i = 0; i < after->width; i++)
        if (origins[i].column != i || before->roles[i].identifies != after->roles[i].identifies)
            return false;
    return true;
}

static changelog_status reshape_rows(effects *rules, leaf_entry *base, const layout *before,
                                     const column_origin *origins, changelog_error *error)
{
    replica *copy = rules->copy;
    migration move = {copy, (replica_leaf *)base, origins, {FINGERPRINT_UNKNOWN}};
    scan reading = {before->width, migrate_row, &move};
    int64_t former_set = move.part->set;

    if (rows_fit(before, &base->layout, origins))
        return CHANGELOG_OK;
    for (size_t i = 0; i < base->layout.width; i++)
        if (origins[i].fill.vector != NULL)
            move.fills[i] = fingerprint_value(&copy->prints, origins[i].fill);
    move.part->set = 0;
    CL_TRY(row_store_scan(copy->store, former_set, visit_stored, &reading, error));
    return row_store_clear(copy->store, former_set, error);
}

/* The rows that a leaf has joined with need no mark: a comparison finds each of them missing. */
static changelog_status mark_gap(effects *rules, leaf_entry *base, gap_cause cause,
                                 changelog_change change, changelog_error *error)
{
    (void)rules;
    (void)change;
    (void)error;
    if (cause == GAP_UNIDENTIFIED)
        ((replica_leaf *)base)->defect = "it was changed without a replica identity, so the log "
                                         "does not say which rows were updated or deleted";
    return CHANGELOG_OK;
}

changelog_status replica_open(replica *copy, int64_t memory, changelog_error *error)
{
    static const effect_handlers handlers = {
        .leaf_size = sizeof(replica_leaf),
        .put = put_row,
        .remove = remove_row,
        .empty = empty_leaf,
        .reshape = reshape_rows,
        .gap = mark_gap,
    };

    copy->rules = (effects){&handlers, .copy = copy};
    fingerprinter_init(&copy->prints);
    return row_store_open(NULL, memory, &copy->store, error);
}

void replica_free(replica *copy)
{
    effects_free(&copy->rules);
    row_store_close(copy->store);
    fingerprinter_free(&copy->prints);
    id_list_free(&copy->wanted);
    cl_buffer_free(&copy->key);
    cl_buffer_free(&copy->bytes);
}
