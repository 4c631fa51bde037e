/* The rows that a stream of changes implies, kept for each table or partition that stores rows. */
#ifndef CLI_OPS_REPLICA_H
#define CLI_OPS_REPLICA_H

#include "ops/row_set.h"
#include "server/plugin_options.h"

/*
 * A partition that moves to another root becomes another leaf here, because the stream does not
 * move its rows.
 */
typedef struct replica_leaf {
    uint32_t table_id; /* of the table that it is reported under */
    uint32_t leaf_id;
    struct replica_leaf *next;    /* of the same table */
    const changelog_table *shape; /* NULL until a change describes it */
    bool *identifying;            /* for each column: part of the key or, without one, compared */
    bool *compared;               /* for each column: all its changes are in the stream */
    row_set rows;
    bool emptied;       /* by a truncate or reload, so that its beginning is known */
    const char *defect; /* why its rows cannot be told, or NULL */
} replica_leaf;

typedef struct replica {
    scratch *space;
    fingerprinter prints;
    changelog_reader *watcher; /* holds the option watch-columns */
    bool partition_root;
    void *by_id;           /* a tsearch tree of leaves */
    replica_leaf **tables; /* each table's own entry, which heads the list of its leaves */
    size_t table_count;
    uint32_t *wanted; /* the only tables to keep, or NULL for all */
    size_t wanted_count;
    stored_row row; /* working space */
    cl_buffer text;
} replica;

/* NULL on failure. */
replica *replica_new(const plugin_options *options, uint64_t memory, problem *failure);
void replica_free(replica *copy);
void replica_want(replica *copy, uint32_t table_id);
bool replica_wants(const replica *copy, uint32_t table_id);

/* The entry of a table or of one of its leaves; it is created if need be. */
replica_leaf *replica_find(replica *copy, uint32_t table_id, uint32_t leaf_id);
uint32_t replica_table_id(const replica *copy, const changelog_table *shape);
/* The leaf that a description is of, with its rows brought into that shape. */
replica_leaf *replica_leaf_of(replica *copy, const changelog_table *shape);

/* Names a change's new row by its key or, without one, by all its values. */
void replica_label(replica *copy, const replica_leaf *leaf, changelog_change change, char *label);

void replica_apply(replica *copy, changelog_change change);

#endif
