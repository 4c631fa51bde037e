#include "sink/apply/foresight.h"

#include "common/program/text.h"
#include "sink/input.h"
#include "state/description.h"

/* A table has one too, with its own id as the leaf's. What empties that empties all its leaves. */
typedef struct leaf_future {
    uint32_t table_id;
    uint32_t leaf_id;
    change_mark emptied;
    change_mark described;
    const changelog_table *shape; /* the last one; retained */
    uint64_t read_to;             /* of a table */
} leaf_future;

static bool is_before(change_mark a, change_mark b)
{
    return a.lsn < b.lsn || (a.lsn == b.lsn && a.seq < b.seq);
}

static leaf_future *find(const foresight *ahead, uint32_t table_id, uint32_t leaf_id)
{
    leaf_future *all = (leaf_future *)ahead->leaves.data;

    for (size_t i = 0; i < ahead->leaves.size / sizeof(*all); i++)
        if (all[i].table_id == table_id && all[i].leaf_id == leaf_id)
            return &all[i];
    return NULL;
}

static leaf_future *add(foresight *ahead, uint32_t table_id, uint32_t leaf_id)
{
    leaf_future fresh = {table_id, .leaf_id = leaf_id};

    if (find(ahead, table_id, leaf_id) == NULL)
        text_add_bytes(&ahead->leaves, (const char *)&fresh, sizeof(fresh));
    return find(ahead, table_id, leaf_id);
}

void foresight_free(foresight *ahead)
{
    for (size_t i = 0; i < ahead->leaves.size / sizeof(leaf_future); i++)
        changelog_table_release(((leaf_future *)ahead->leaves.data)[i].shape);
    cl_buffer_free(&ahead->leaves);
    *ahead = (foresight){0};
}

uint32_t change_owner(changelog_change change, bool leaves_are_tables)
{
    const changelog_table *shape = change_description(change);

    if (leaves_are_tables)
        return change_leaf_id(change);
    return shape ? changelog_table_id(shape, CHANGELOG_ROOT) : change_table_id(change);
}

change_mark change_mark_of(changelog_change change)
{
    return (change_mark){changelog_transaction_lsn(changelog_batch_transaction(change.batch)),
                         changelog_change_seq(change)};
}

static bool note(foresight *ahead, changelog_change change, uint32_t table_id, bool has_partitions)
{
    const changelog_table *shape = change_description(change);
    leaf_future *leaf = add(ahead, table_id, change_leaf_id(change));
    change_mark now = change_mark_of(change);
    bool empties = changelog_change_op(change) == CHANGELOG_TRUNCATE || change_is(change, "drop") ||
                   (has_partitions && change_is(change, "detach"));
    bool is_news = empties && is_before(leaf->emptied, now);

    if (is_news)
        leaf->emptied = now;
    if (shape == NULL || !is_before(leaf->described, now))
        return is_news;
    is_news |= leaf->shape != NULL && !descriptions_are_equal(leaf->shape, shape);
    changelog_table_retain(shape);
    changelog_table_release(leaf->shape);
    leaf->shape = shape;
    leaf->described = now;
    return is_news;
}

/* A leaf's rows leave the table when the log shows that leaf in another one. */
static bool note_departure(foresight *ahead, changelog_change change, uint32_t table_id)
{
    leaf_future *leaf = find(ahead, table_id, change_leaf_id(change));

    if (leaf == NULL || leaf->shape == NULL || table_stores_nothing(leaf->shape) ||
        is_before(leaf->described, leaf->emptied) ||
        !is_before(leaf->described, change_mark_of(change)))
        return false;
    if (change_description(change) == NULL && !change_is(change, "attach"))
        return false;
    leaf->emptied = change_mark_of(change);
    return true;
}

changelog_status foresight_read(foresight *ahead, const subscription *own, uint32_t table_id,
                                uint64_t position, bool leaves_are_tables, bool *learned,
                                changelog_error *error)
{
    CL_AUTO(input) from = input_new();
    const changelog_transaction *txn;
    const changelog_batch *batch;
    changelog_status status;

    *learned = false;
    position = CL_MAX(position, add(ahead, table_id, table_id)->read_to);
    CL_TRY(subscription_read(own, from.reader, position, 0, error));
    subscription_take_tables(from.reader);
    while ((status = changelog_reader_next(from.reader, &txn, error)) == CHANGELOG_OK) {
        while ((status = changelog_reader_next_batch(from.reader, &batch, error)) == CHANGELOG_OK) {
            changelog_change first = {batch, 0};

            if (changelog_batch_op(batch) == CHANGELOG_MESSAGE)
                continue;
            if (change_owner(first, leaves_are_tables) == table_id)
                *learned |= note(ahead, first, table_id, !leaves_are_tables);
            else
                *learned |= note_departure(ahead, first, table_id);
        }
        CL_TRY(CL_MIN(status, CHANGELOG_OK));
    }
    position = CL_MAX(position, changelog_reader_position(from.reader));
    add(ahead, table_id, table_id)->read_to = position;
    ahead->reached = CL_MAX(ahead->reached, position);
    return CL_MIN(status, CHANGELOG_OK);
}

uint64_t foresight_emptying(const foresight *ahead, uint32_t table_id, uint32_t leaf_id,
                            change_mark now)
{
    const leaf_future *both[] = {find(ahead, table_id, table_id), find(ahead, table_id, leaf_id)};
    uint64_t last = 0;

    for (size_t i = 0; i < CL_LENGTH(both); i++)
        if (both[i] != NULL && is_before(now, both[i]->emptied))
            last = CL_MAX(last, both[i]->emptied.lsn);
    return last;
}

bool foresight_ends_column(const foresight *ahead, uint32_t table_id, uint32_t leaf_id,
                           const changelog_column *column, uint64_t lsn)
{
    const leaf_future *leaf = find(ahead, table_id, leaf_id);

    if (leaf == NULL || leaf->shape == NULL || leaf->described.lsn < lsn)
        return false;

    const changelog_column *later = table_column_with_id(leaf->shape, changelog_column_id(column));
    return later == NULL || changelog_column_type_oid(later, CHANGELOG_TYPE_DECLARED) !=
                                changelog_column_type_oid(column, CHANGELOG_TYPE_DECLARED);
}
