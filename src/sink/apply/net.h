/*
 * The net effect of many changes on one leaf. However often a row is changed, it has one entry,
 * which says how to find the row in the target and what is to become of it.
 */
#ifndef APPLY_NET_H
#define APPLY_NET_H

#include "sink/apply/wire.h"
#include "state/leaf.h"

/* Where a cell lies in `values`. */
typedef uint32_t cell_ref;
#define NO_CELL 0

typedef struct net_row {
    bool is_old;     /* the target should have it, under its origin */
    bool stays;      /* it is there after the changes */
    bool is_rekeyed; /* its key has changed */
    uint32_t next;   /* in its bucket */
    uint32_t hash;
    cell_ref place[2]; /* its table's OID and its ctid in the target, once it has been located */
    cell_ref cells[];  /* the new value of each column that has one, and then the origin */
} net_row;

/* Zeroed is closed. The origin is a row's former values in the identifying columns. */
typedef struct net_rows {
    size_t width;
    changelog_kind *kinds;
    bool has_key;
    size_t key_count;
    size_t *key; /* the identifying columns */
    /* It keeps all the values of an update, and lets a row replace another with its key. */
    bool is_careful;

    size_t count;
    bool has_old_rows; /* some change was no insert */
    bool is_reload;    /* all changes were snapshot rows */
    cl_buffer rows;
    cl_buffer values;
    uint32_t *buckets;
    size_t bucket_count;
    size_t indexed; /* the rows that follow have yet to be hashed */
} net_rows;

void net_open(net_rows *net, const layout *columns, bool is_careful);
/* Forgets the rows, and gives their memory back. */
void net_clear(net_rows *net);
void net_free(net_rows *net);

/* An insert, a snapshot row or an update. False if it lacks one of its new values. */
bool net_put(net_rows *net, changelog_change change);
void net_remove(net_rows *net, changelog_change change);

/* Makes an old row that the target lacks a new one. False if some of its values are not known. */
bool net_renew(const net_rows *net, net_row *row);
/* Afterwards rows can no longer be added. */
void net_index_origins(net_rows *net);
/* Whether some old row had the key that this one has now. It needs net_index_origins. */
bool net_key_is_an_origin(const net_rows *net, const net_row *row);

static inline size_t net_row_size(const net_rows *net)
{
    return sizeof(net_row) + (net->width + net->key_count) * sizeof(cell_ref);
}

static inline net_row *net_row_at(const net_rows *net, size_t index)
{
    return (net_row *)(net->rows.data + index * net_row_size(net));
}

static inline size_t net_size(const net_rows *net)
{
    return net->rows.size + net->values.size;
}

/* NO_CELL reads as NULL. */
static inline const uint8_t *net_cell(const net_rows *net, cell_ref cell)
{
    return net->values.data + cell;
}

static inline cell_ref net_origin(const net_rows *net, const net_row *row, size_t part)
{
    return row->cells[net->width + part];
}

/* A part of the key that the row has now. */
static inline cell_ref net_key(const net_rows *net, const net_row *row, size_t part)
{
    cell_ref changed = row->cells[net->key[part]];

    return changed != NO_CELL ? changed : net_origin(net, row, part);
}

#endif
