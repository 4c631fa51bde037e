#include "sink/apply/net.h"

#include <stdlib.h>

#include "state/description.h"

#define NO_ROW UINT32_MAX

typedef cell_ref key_reader(const net_rows *net, const net_row *row, size_t part);

void net_open(net_rows *net, const layout *columns, bool is_careful)
{
    changelog_kind *kinds = allocated(calloc(columns->width + 1, sizeof(changelog_kind)));
    size_t *key = allocated(calloc(columns->width + 1, sizeof(size_t)));
    size_t key_count = 0;

    for (size_t i = 0; i < columns->width; i++) {
        kinds[i] = changelog_column_kind(changelog_table_column(columns->shape, i));
        if (columns->roles[i].identifies)
            key[key_count++] = i;
    }
    net_free(net);
    *net = (net_rows){columns->width, kinds, columns->has_key,
                      key_count,      key,   .is_careful = is_careful};
}

void net_clear(net_rows *net)
{
    cl_buffer_reset(&net->rows, 0);
    cl_buffer_reset(&net->values, 0);
    free(net->buckets);
    net->buckets = NULL;
    net->has_old_rows = net->is_reload = false;
    net->count = net->bucket_count = net->indexed = 0;
}

void net_free(net_rows *net)
{
    net_clear(net);
    free(net->kinds);
    free(net->key);
    *net = (net_rows){0};
}

static cell_ref add_cell(net_rows *net, size_t column, changelog_value value)
{
    cell_ref cell = (cell_ref)net->values.size;

    wire_add_cell(&net->values, net->kinds[column], value);
    return cell;
}

/* It is counted only by keep_row. */
static net_row *draft_row(net_rows *net)
{
    if (net->values.size == 0)
        wire_add_number(&net->values, UINT32_MAX, WIRE_LENGTH_SIZE);
    return memset(text_reserve(&net->rows, net_row_size(net)), 0, net_row_size(net));
}

static void keep_row(net_rows *net)
{
    net->rows.size += net_row_size(net);
    net->count++;
}

static bool cells_equal(const net_rows *net, cell_ref a, cell_ref b)
{
    size_t size = wire_cell_size(net_cell(net, a));

    return size == wire_cell_size(net_cell(net, b)) &&
           memcmp(net_cell(net, a), net_cell(net, b), size) == 0;
}

static uint32_t hash_of(const net_rows *net, const net_row *row, key_reader *read)
{
    uint64_t hash = 0;

    for (size_t part = 0; part < net->key_count; part++) {
        const uint8_t *cell = net_cell(net, read(net, row, part));

        for (size_t size = wire_cell_size(cell), at = 0; at < size; at += sizeof(uint64_t)) {
            uint64_t word = 0;

            memcpy(&word, cell + at, CL_MIN(sizeof(word), size - at));
            hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
            hash ^= hash >> 32;
        }
    }
    return (uint32_t)(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static void link_row(net_rows *net, size_t index, key_reader *read)
{
    net_row *row = net_row_at(net, index);

    row->hash = hash_of(net, row, read);
    row->next = net->buckets[row->hash & (net->bucket_count - 1)];
    net->buckets[row->hash & (net->bucket_count - 1)] = (uint32_t)index;
}

static void reset_index(net_rows *net)
{
    while (net->bucket_count <= net->count)
        net->bucket_count = CL_MAX(64, 4 * net->bucket_count);
    net->buckets = allocated(reallocarray(net->buckets, net->bucket_count, sizeof(uint32_t)));
    memset(net->buckets, 0xff, net->bucket_count * sizeof(uint32_t));
    net->indexed = 0;
}

/* The link to an indexed row whose `indexed` key is the present key of `wanted`, or to NO_ROW. */
static uint32_t *search(const net_rows *net, const net_row *wanted, key_reader *indexed)
{
    uint32_t hash = hash_of(net, wanted, net_key);
    uint32_t *link = &net->buckets[hash & (net->bucket_count - 1)];

    while (*link != NO_ROW) {
        net_row *row = net_row_at(net, *link);
        size_t part = 0;

        while (row->hash == hash && part < net->key_count &&
               cells_equal(net, indexed(net, row, part), net_key(net, wanted, part)))
            part++;
        if (row->hash == hash && part == net->key_count)
            break;
        link = &row->next;
    }
    return link;
}

/* Takes a row with that key out of the index. A run of inserts never needs one. */
static uint32_t take_row(net_rows *net, const net_row *wanted)
{
    if (net->bucket_count <= net->count)
        reset_index(net);
    for (; net->indexed < net->count; net->indexed++)
        if (net_row_at(net, net->indexed)->stays)
            link_row(net, net->indexed, net_key);

    uint32_t *link = search(net, wanted, net_key);
    uint32_t index = *link;
    if (index != NO_ROW)
        *link = net_row_at(net, index)->next;
    return index;
}

/* The entry of a change's old row, which is in no bucket afterwards. */
static uint32_t take_old_row(net_rows *net, changelog_change change)
{
    net_row *draft = draft_row(net);
    size_t values_before = net->values.size;

    net->has_old_rows = true;
    for (size_t part = 0; part < net->key_count; part++)
        draft->cells[net->width + part] =
            add_cell(net, net->key[part], changelog_change_before(change, net->key[part]));

    uint32_t index = take_row(net, draft);
    if (index != NO_ROW) {
        net->values.size = values_before;
        return index;
    }
    draft->is_old = draft->stays = true;
    keep_row(net);
    return (uint32_t)net->indexed++;
}

static void evict_same_key(net_rows *net, const net_row *row)
{
    uint32_t other = net->is_careful && net->has_key ? take_row(net, row) : NO_ROW;

    if (other != NO_ROW)
        net_row_at(net, other)->stays = false;
}

static bool insert(net_rows *net, changelog_change change)
{
    net_row *row = draft_row(net);
    bool is_known = true;

    for (size_t i = 0; i < net->width; i++) {
        changelog_value value = changelog_change_after(change, i);

        row->cells[i] = add_cell(net, i, value);
        is_known &= !wire_is_null(net_cell(net, row->cells[i])) || value_is_known(value);
    }
    row->stays = true;
    evict_same_key(net, row);
    keep_row(net);
    return is_known;
}

/* `part` is the column's place in the key, or key_count. */
static void set_cell(net_rows *net, net_row *row, size_t column, size_t part, changelog_value value)
{
    cell_ref cell = add_cell(net, column, value);

    if (part < net->key_count && cells_equal(net, cell, net_key(net, row, part))) {
        net->values.size = cell;
        return;
    }
    row->is_rekeyed |= part < net->key_count && net->has_key;
    row->cells[column] = cell;
}

static bool update(net_rows *net, changelog_change change)
{
    uint32_t index = take_old_row(net, change);
    net_row *row = net_row_at(net, index);
    bool is_known = true;

    for (size_t i = 0, next_part = 0; i < net->width; i++) {
        bool identifies = next_part < net->key_count && net->key[next_part] == i;
        size_t part = identifies ? next_part++ : net->key_count;

        if (!net->is_careful && !changelog_change_touches(change, i))
            continue;

        changelog_value value = changelog_change_after(change, i);
        if (changelog_value_state(value) == CHANGELOG_UNCHANGED)
            value = changelog_change_before(change, i);
        else
            is_known &= value_is_known(value);
        if (value_is_known(value))
            set_cell(net, row, i, part, value);
    }
    /* Should the index grow meanwhile, it must not take this row in. */
    row->stays = false;
    if (row->is_rekeyed)
        evict_same_key(net, row);
    row->stays = true;
    link_row(net, index, net_key);
    return is_known;
}

bool net_put(net_rows *net, changelog_change change)
{
    net->is_reload =
        changelog_change_op(change) == CHANGELOG_SNAPSHOT && (net->count == 0 || net->is_reload);
    return changelog_change_op(change) == CHANGELOG_UPDATE ? update(net, change)
                                                           : insert(net, change);
}

void net_remove(net_rows *net, changelog_change change)
{
    uint32_t index = take_old_row(net, change);

    net->is_reload = false;
    net_row_at(net, index)->stays = false;
}

bool net_renew(const net_rows *net, net_row *row)
{
    row->is_old = false;
    for (size_t part = 0; part < net->key_count; part++)
        row->cells[net->key[part]] = net_key(net, row, part);
    for (size_t i = 0; i < net->width; i++)
        if (row->cells[i] == NO_CELL)
            return false;
    return true;
}

void net_index_origins(net_rows *net)
{
    reset_index(net);
    for (size_t i = 0; i < net->count; i++)
        if (net_row_at(net, i)->is_old)
            link_row(net, i, net_origin);
}

bool net_key_is_an_origin(const net_rows *net, const net_row *row)
{
    return *search(net, row, net_origin) != NO_ROW;
}
