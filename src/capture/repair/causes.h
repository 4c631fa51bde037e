/* Why a table needs a repair. */
#ifndef CAPTURE_CAUSES_H
#define CAPTURE_CAUSES_H

/* The ledger stores these numbers. */
typedef enum repair_cause {
    CAUSE_NONE,
    /* These take a reload. */
    CAUSE_UNIDENTIFIED,
    CAUSE_JOINED,
    CAUSE_FILL,
    CAUSE_RETYPED,
    CAUSE_RELABELLED,
    CAUSE_SELECTION,
    CAUSE_COUNT,
    CAUSE_UNSENT_VALUE,
    CAUSE_OUTDATED_COPY,
    CAUSE_LEDGER_LOST,
    CAUSE_REWRITTEN,
    CAUSE_UNSURE_COLUMNS,
    CAUSE_UNSENT_GENERATED,
    CAUSE_LOST_PARTITION,
    CAUSE_UNKEPT,
    /* These take a DDL change. */
    CAUSE_CREATED,
    CAUSE_ALTERED,
    CAUSE_MOVED,
    CAUSE_DROPPED,
    /* These may take a person. */
    CAUSE_EXCLUSION,
    CAUSE_UNWATCHED, /* of no table */
    CAUSES
} repair_cause;

typedef struct cause_words {
    const char *name;   /* for programs */
    const char *clause; /* what happened to the table */
    const char *remedy; /* how to keep it from happening again */
} cause_words;

const cause_words *words_for(repair_cause cause);
/* CAUSE_NONE for an unknown name. */
repair_cause cause_named(const char *name);

#endif
