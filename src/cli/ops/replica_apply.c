/* What each kind of change does to a replica's rows. */
#include "common/program/escape.h"
#include "ops/replica.h"
#include "sink/print/printer.h"

enum { LONGEST_SHOWN_VALUE = 64 };

/* The longest beginning of the text that is within the limit and splits no character. */
static size_t clipped(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    while (limit > 0 && (text[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

static void add_value(replica *copy, changelog_value value)
{
    char text[LONGEST_SHOWN_VALUE + 2];
    size_t size = changelog_value_text(value, text, sizeof(text));
    size_t shown = clipped(text, size, LONGEST_SHOWN_VALUE);

    if (changelog_value_state(value) != CHANGELOG_VALUE)
        text_add(&copy->text, value_is_known(value) ? "NULL" : "?");
    else if (size > 0 && strspn(text, "-.0123456789") == size)
        text_add_bytes(&copy->text, text, shown);
    else
        escape_quoted(&copy->text, text, shown, '\'');
    if (shown < size)
        text_add(&copy->text, "...");
}

void replica_label(replica *copy, const replica_leaf *leaf, changelog_change change, char *label)
{
    cl_buffer *text = &copy->text;

    text->size = 0;
    for (size_t i = 0; i < leaf->rows.columns && text->size <= LONGEST_LABEL; i++) {
        if (!leaf->identifying[i])
            continue;
        text_add(text, text->size > 0 ? ", " : "");
        escape_name(text, changelog_column_name(changelog_table_column(leaf->shape, i)));
        text_add_char(text, '=');
        add_value(copy, changelog_change_after(change, i));
    }
    if (text->size > LONGEST_LABEL) {
        text->size = clipped(text->text, text->size, LONGEST_LABEL - strlen("..."));
        text_add(text, "...");
    }
    memcpy(label, text_string(text), text->size + 1);
}

/* Adds copy->row, whose cells are filled in. */
static void add_row(replica *copy, replica_leaf *leaf, changelog_change change)
{
    stored_row *row = &copy->row;

    row->identity =
        fingerprint_cells(&copy->prints, row->cells, leaf->identifying, leaf->rows.columns);
    if (row->identity == FINGERPRINT_UNKNOWN)
        leaf->defect = "the log has a row without its key";
    replica_label(copy, leaf, change, row->label);
    row_set_add(&leaf->rows, row);
}

static void apply_insert(replica *copy, replica_leaf *leaf, changelog_change change)
{
    for (size_t i = 0; i < leaf->rows.columns; i++)
        copy->row.cells[i] = fingerprint_value(&copy->prints, changelog_change_after(change, i));
    add_row(copy, leaf, change);
}

static fingerprint old_identity(replica *copy, replica_leaf *leaf, changelog_change change)
{
    fingerprint *cells = copy->row.cells;
    fingerprint identity = FINGERPRINT_UNKNOWN;

    if (changelog_batch_old_row(change.batch) != CHANGELOG_OLD_NONE) {
        for (size_t i = 0; i < leaf->rows.columns; i++)
            if (leaf->identifying[i])
                cells[i] = fingerprint_value(&copy->prints, changelog_change_before(change, i));
        identity = fingerprint_cells(&copy->prints, cells, leaf->identifying, leaf->rows.columns);
    }
    if (identity == FINGERPRINT_UNKNOWN)
        leaf->defect = "it was changed without a replica identity, so the log does not say which "
                       "rows were updated or deleted";
    return identity;
}

static void apply_update(replica *copy, replica_leaf *leaf, changelog_change change)
{
    size_t width = leaf->rows.columns;
    fingerprint identity = old_identity(copy, leaf, change);
    fingerprint cells[MOST_COLUMNS];
    bool given[MOST_COLUMNS];
    bool moves = false;
    stored_row *row = &copy->row;

    for (size_t i = 0; i < width; i++) {
        changelog_value value = changelog_change_after(change, i);

        given[i] = changelog_value_state(value) != CHANGELOG_UNCHANGED;
        cells[i] = fingerprint_value(&copy->prints, value);
        moves |= leaf->identifying[i] && changelog_change_touches(change, i);
    }
    if (!moves && row_set_update(&leaf->rows, identity, cells, given))
        return;

    /* A row from before the log's beginning is known as far as the update tells. */
    bool found = row_set_take(&leaf->rows, identity, row);
    for (size_t i = 0; i < width; i++)
        if (given[i] || !found)
            row->cells[i] = cells[i];
    add_row(copy, leaf, change);
}

static void empty_leaf(replica_leaf *leaf)
{
    leaf->rows = (row_set){leaf->rows.space, .columns = leaf->rows.columns};
    leaf->emptied = true;
    leaf->defect = NULL;
}

static void apply_truncate(replica *copy, uint32_t table_id, uint32_t leaf_id)
{
    replica_leaf *leaf = replica_find(copy, table_id, leaf_id);

    do
        empty_leaf(leaf);
    while (leaf_id == table_id && (leaf = leaf->next) != NULL);
}

static void apply_ddl(replica *copy, const changelog_batch *batch)
{
    const char *action = changelog_batch_ddl(batch, CHANGELOG_DDL_ACTION);
    uint32_t table_id = changelog_batch_ddl_id(batch, CHANGELOG_REPORTED);
    uint32_t leaf_id = changelog_batch_ddl(batch, CHANGELOG_DDL_PARTITION_TABLE)
                           ? changelog_batch_ddl_id(batch, CHANGELOG_LEAF)
                           : table_id;

    if (strcmp(action, "drop") == 0 || strcmp(action, "detach") == 0)
        apply_truncate(copy, table_id, leaf_id);
}

void replica_apply(replica *copy, changelog_change change)
{
    changelog_op op = changelog_change_op(change);
    const changelog_table *shape = changelog_change_table(change);

    if (op == CHANGELOG_DDL)
        apply_ddl(copy, change.batch);
    if (shape == NULL || !replica_wants(copy, replica_table_id(copy, shape)))
        return;
    if (op == CHANGELOG_TRUNCATE) {
        apply_truncate(copy, replica_table_id(copy, shape),
                       changelog_table_id(shape, CHANGELOG_LEAF));
        return;
    }

    replica_leaf *leaf = replica_leaf_of(copy, shape);
    if (leaf->defect != NULL)
        return;
    if (op == CHANGELOG_UPDATE)
        apply_update(copy, leaf, change);
    else if (op == CHANGELOG_DELETE)
        row_set_take(&leaf->rows, old_identity(copy, leaf, change), &copy->row);
    else
        apply_insert(copy, leaf, change);
}
