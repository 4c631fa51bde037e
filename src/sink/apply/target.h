/* The target database, and all that apply knows of the copy in it. */
#ifndef APPLY_TARGET_H
#define APPLY_TARGET_H

#include "common/program/id_list.h"
#include "sink/apply/binding.h"
#include "sink/apply/foresight.h"
#include "sink/apply/net.h"
#include "sink/apply/outline.h"
#include "state/effects.h"

/* Zeroed is none. */
typedef struct table_name {
    char *schema;
    char *name;
} table_name;

/* A table or leaf of the source. The first group is stored in the target. */
typedef struct copied_table {
    leaf_entry base;
    table_name place;    /* of its relation in the target */
    uint32_t parent;     /* the table whose relation that is a part of, or 0 */
    definitions columns; /* of a table: those in the target that stand for the source's */
    uint64_t named_at;   /* the position at which it took that name */
    uint64_t moved_at;   /* and at which it last went to another table */
    char *gap;           /* why it lacks rows or values, or NULL */
    int64_t conflicts;

    bool is_ready;  /* its relation fits its description, and is bound */
    bool is_wanted; /* valid while it is ready, as are the next three */
    bool skips;     /* its rows are not worth writing, because it will be emptied */
    binding bound;
    net_rows rows;
    bool is_partitioned; /* its relation was, when it was last looked up */
    bool has_relatives;  /* likewise: a parent or a child, by INHERITS */
    bool is_loosened;    /* see partitions_loosen */
    bool is_emptied;     /* and has had no row since, in this transaction of the target */
    bool is_touched;
    bool is_unsaved;
    bool has_new_gap;
    bool wants_sequences;
    int64_t new_conflicts;
    const changelog_table *dropped_shape; /* its description, while the rules apply DDL */
} copied_table;

/* A relation whose table the source has dropped. */
typedef struct doomed_table {
    uint32_t table_id;
    table_name place;
    definitions columns;
    const changelog_table *shape;
    bool is_unseen; /* only the outline has shown it */
} doomed_table;

/* What a leaf was before its newest description. */
typedef struct former_shape {
    const changelog_table *shape; /* NULL if nothing has changed */
    column_origin *origins;       /* or NULL if the leaf's rows are gone */
    bool is_of_another_table;
} former_shape;

/* For links.h. */
typedef struct link_state {
    cl_buffer followed;  /* a text that changes with the source's links */
    uint64_t readings;   /* of the outline's tables, when that was last compared */
    uint64_t settled_at; /* by here, the log has altered the relatives of a released table too */
    int64_t released_at; /* by the clock */
    bool are_current;    /* otherwise they are due even if the source's have not changed */
    bool are_released;
    bool are_owed; /* the target has refused one */
} link_state;

/* For foreign_keys.h. */
typedef enum foreign_key_state {
    FOREIGN_KEYS_UNTRIED, /* some may be lifted */
    FOREIGN_KEYS_OWED,    /* some are, and could not be put back */
    FOREIGN_KEYS_IN_PLACE
} foreign_key_state;

typedef struct target {
    session *db;
    bool is_replica; /* the role may turn triggers off */
    outline known;
    foresight ahead;
    id_list careful; /* the tables whose rows have failed the quick way */
    id_list misfits; /* and those that have broken a check or bounds, until the next commit */

    /* The rest is forgotten when a transaction fails, and is read from the target again. */
    effects rules;
    cl_selection selection; /* the subscriber's filters of tables */
    cl_buffer options;      /* capture's, as `rules` have them */
    definitions types;      /* those of the source that the target's types have followed */
    uint32_t late_up_to;    /* tables up to this id are older than the log's first change */
    uint64_t position;      /* of the transaction that is being applied */
    uint64_t hold_until;    /* as in sink_pace */
    former_shape former;
    link_state links;
    foreign_key_state foreign_keys;
    id_list loose;     /* the partitions that are detached for the moment */
    cl_buffer touched; /* pointers to the entries that this transaction of the target has met */
    cl_buffer doomed;
    uint64_t doomed_at;      /* the position at which they were dropped */
    uint64_t alterations;    /* how often target_alter has run */
    copied_table *streaming; /* the leaf whose COPY is open, or NULL */
    cl_buffer owed_key;      /* the statement that must follow that COPY; see first_load.h */
    size_t held_bytes;       /* of rows that wait to be written */
    int64_t views_tended_at;
    bool has_views; /* as of this transaction's views_begin */
    bool has_deferred_checks;
    bool has_new_gaps;
    bool has_new_columns;
    bool has_dropped;
    bool has_displaced;
    bool had_tables_behind; /* in the stored position */
    uint32_t culprit;       /* the table that the last failure is due to, or 0 */
    cl_buffer culprit_name;
} target;

static inline copied_table *table_of(const copied_table *leaf)
{
    return (copied_table *)leaf->base.table;
}

static inline copied_table *target_entry(const target *copy, size_t index)
{
    return (copied_table *)copy->rules.leaves.all[index];
}

static inline size_t target_touched_count(const target *copy)
{
    return copy->touched.size / sizeof(copied_table *);
}

static inline copied_table *target_touched(const target *copy, size_t index)
{
    return ((copied_table **)copy->touched.data)[index];
}

void table_name_set(table_name *place, const char *schema, const char *name);
void table_name_free(table_name *place);
bool table_name_is(const table_name *place, const char *schema, const char *name);
/* Both give a new buffer of SQL: the name itself, and a string that holds it. */
cl_buffer name_in_sql(const char *schema, const char *name);
cl_buffer name_as_literal(const char *schema, const char *name);

static inline cl_buffer place_in_sql(const copied_table *entry)
{
    return name_in_sql(entry->place.schema, entry->place.name);
}

/* Whether the subscriber's filters select it. A source that is a copy itself keeps its own state.
 */
bool target_wants(const target *copy, const changelog_table *shape);
/* Those go by descriptions, so it is not known whether they want a table that has none. */
static inline bool target_has_filters(const target *copy)
{
    return copy->selection.tables != NULL || copy->selection.exclude_tables != NULL;
}

/* The entry whose relation has the name, or NULL. */
copied_table *target_holder(const target *copy, const char *schema, const char *name);
bool target_is_careful(const target *copy, uint32_t table_id);
/* Counts the entry as a part of this transaction, which stores it too if `changes`. */
void target_touch(target *copy, copied_table *entry, bool changes);
/* Each leaf is looked up and bound again at its next change. No rows may be waiting. */
void target_rebind_all(target *copy);
/* The first gap of a leaf stays until it is emptied. NULL closes it. */
void target_set_gap(target *copy, copied_table *leaf, const char *cause);
/* Names the table as the cause of a failure, unless another is named already. */
changelog_status target_blame(target *copy, changelog_status status, uint32_t table_id,
                              const char *schema, const char *name);

/* Sends the leaf's rows at once if they are many, and all new. Its COPY then stays open. */
changelog_status target_stream(target *copy, copied_table *leaf, changelog_error *error);
/* Call this before anything else is sent to the target. */
changelog_status target_end_stream(target *copy, changelog_error *error);
/* Writes the rows that wait. */
changelog_status target_flush(target *copy, copied_table *leaf, changelog_error *error);
changelog_status target_flush_all(target *copy, changelog_error *error);
void target_discard_rows(target *copy, copied_table *leaf);
/* Runs DDL. The entry, if there is one, and its leaves are written first, and are not ready after.
 */
changelog_status target_alter(target *copy, copied_table *entry, changelog_error *error,
                              const char *format, ...) CL_PRINTF(4);
/*
 * For DDL that may be refused. Then `error` says why, and the transaction goes on without it. Put
 * the statements between the first two, and write no rows there. `status` is the statements' own.
 */
changelog_status target_begin_trial(target *copy, changelog_error *error);
changelog_status target_end_trial(target *copy, changelog_status status, bool *is_done,
                                  changelog_error *error);
changelog_status target_try(target *copy, const char *sql, bool *is_done, changelog_error *error);
/* Drops NOT NULL from a column of the leaf, or of its table if the leaf has it from there. */
changelog_status target_allow_nulls(target *copy, copied_table *leaf, const char *column,
                                    changelog_error *error);
/* Fails if a write to the table, named in SQL, would fire a trigger or a rule. */
changelog_status target_check_triggers(target *copy, const char *table, changelog_error *error);
changelog_status target_has_schema(target *copy, const char *schema, bool *exists,
                                   changelog_error *error);
changelog_status target_create_schema(target *copy, const char *schema, changelog_error *error);

/* Whether there is nothing to remember of it. */
bool copied_table_is_blank(const copied_table *entry);
void copied_table_free(copied_table *entry);
void doomed_table_free(doomed_table *table);
void former_shape_free(former_shape *former);
/* Forgets all that a failed transaction may have made untrue. */
void target_forget(target *copy);

#endif
