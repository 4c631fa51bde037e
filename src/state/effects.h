/*
 * The rules of formats/apply.md: which effects each change has on a copy. The copy supplies a
 * handler for each effect, and keeps the rows wherever it likes.
 */
#ifndef STATE_EFFECTS_H
#define STATE_EFFECTS_H

#include "common/error.h"
#include "common/selection.h"
#include "state/leaf.h"

typedef struct effects effects;

typedef enum gap_cause {
    GAP_UNIDENTIFIED, /* the change does not say which row it updates or deletes */
    GAP_JOINED        /* the leaf has come to its table with rows that the stream does not give */
} gap_cause;

/* A handler that is NULL does nothing. Each gets the change that has the effect. */
typedef struct effect_handlers {
    size_t leaf_size; /* of the copy's own struct, which begins with a leaf and starts as zeros */
    /* For an update, in place of the old row, which the copy may lack. */
    changelog_status (*put)(effects *self, leaf_entry *part, changelog_change change,
                            changelog_error *error);
    changelog_status (*remove)(effects *self, leaf_entry *part, changelog_change change,
                               changelog_error *error);
    /* Called for the table or leaf that the change names, and then for each leaf of a table. */
    changelog_status (*empty)(effects *self, leaf_entry *part, changelog_change change,
                              changelog_error *error);
    /* `part` has its new layout already. There is an origin for each of its columns. */
    changelog_status (*reshape)(effects *self, leaf_entry *part, const layout *before,
                                const column_origin *origins, changelog_error *error);
    /* The leaf has another name or schema than it had in `before`. */
    void (*rename)(effects *self, leaf_entry *part, const changelog_table *before);
    changelog_status (*gap)(effects *self, leaf_entry *part, gap_cause cause,
                            changelog_change change, changelog_error *error);
} effect_handlers;

/* Set the first group, and leave the rest zero. */
struct effects {
    const effect_handlers *handlers;
    void *copy;                     /* for the handlers */
    bool leaves_are_tables;         /* the option partition-root is off */
    const changelog_reader *reader; /* the one with the copy's own filters, or NULL */
    const cl_entry *whole_rows;     /* tables that count as FULL, whatever their descriptions say */

    changelog_reader *watcher; /* holds the plugin's option watch-columns */
    leaf_set leaves;
};

/* Takes the plugin's option watch-columns, or NULL. It applies to later descriptions. */
changelog_status effects_watch(effects *self, const char *columns, changelog_error *error);
changelog_status effects_apply(effects *self, changelog_change change, changelog_error *error);
/* Only the effects of a change's description. `*part` becomes the leaf that it describes. */
changelog_status effects_describe(effects *self, changelog_change change, leaf_entry **part,
                                  changelog_error *error);
/* The entry of a table, which is created if need be. */
leaf_entry *effects_table(effects *self, uint32_t id);
/* The same for a leaf. A new one becomes a part of that table, and a known one stays where it is.
 */
leaf_entry *effects_leaf(effects *self, uint32_t id, uint32_t table_id);
/* Gives a leaf a description that comes with no change. */
changelog_status effects_reshape(effects *self, leaf_entry *part, const changelog_table *shape,
                                 changelog_error *error);
void effects_free(effects *self);

#endif
