/*
 * What the log has told its readers of each table. The ledger reads the log as they do, under the
 * same rules, and so has a gap wherever they have one. It also keeps what the last look at the
 * catalogs found.
 */
#ifndef CAPTURE_LEDGER_H
#define CAPTURE_LEDGER_H

#include "capture/intake.h"
#include "capture/repair/causes.h"
#include "capture/repair/descriptions.h"
#include "capture/repair/labels.h"
#include "capture/visibility.h"
#include "common/selection.h"
#include "state/effects.h"

/* A reason to count a leaf's rows on the server. The ledger stores these numbers. */
typedef enum doubt {
    DOUBT_NONE,
    DOUBT_STORAGE,  /* VACUUM FULL looks like a time unlogged that left the table empty */
    DOUBT_SELECTION /* it may have been written to before it was selected */
} doubt;

/* What a look saw of a table, beyond its description. See catalog_table. */
typedef struct table_traits {
    bool known;
    uint32_t publication;
    uint32_t rule;
    uint32_t names;
    uint32_t name_versions;
    id_list unsent;
    id_list excluded;
    numbering columns;
    uint32_t primary_index;
    id_list parts;
} table_traits;

/* What only this process knows of a table. */
typedef struct table_efforts {
    repair_cause untold; /* the last look found this, and left it */
    bool gone;           /* the last look did not find it */
    bool repaired;
    int attempts;
    int64_t rest_until_ms;
    bool knows_writers;
    uint32_t last_writer;     /* whose end a copy must wait for */
    changelog_error *failure; /* of the last attempt, or NULL */
} table_efforts;

typedef struct ledger_table {
    leaf_entry base;
    int64_t rows;
    bool uncounted; /* the log lacks its beginning, so `rows` tells only the growth */
    bool newborn;   /* its create is all that the log has of it */
    uint64_t storage;
    int64_t rows_in_former_storage;
    commit_mark changed;  /* the last one with anything that a look compares */
    commit_mark reshaped; /* the last one that spoils a copy from before it */
    uint64_t naming;      /* the value of `namings` when readers last heard its name */
    bool displaced;       /* another table has had that name since, so readers must hear it again */

    repair_cause due;
    doubt doubted;
    uint64_t found_at; /* the position of the look that found either; 0 if the log shows it */
    table_traits traits;
    typed_columns typed;

    uint32_t repairs; /* reloads that followed each other closely */
    int64_t repaired_micros;
    repair_cause repaired_cause;
    table_efforts efforts;
} ledger_table;

/* Zeroed is closed. It must not be moved once it is open. */
typedef struct ledger {
    const char *path;
    const intake *log;
    effects rules;
    uint64_t position; /* of the last transaction that it has read */
    int64_t last_micros;
    uint64_t namings; /* how often readers have heard a table's name */
    cl_buffer unsure; /* commits that no snapshot has been seen to include, oldest first */
    bool surveyed;    /* a look has seen the tables that the log began with */
    bool lost;        /* it has missed a part of the log */

    changelog_reader *reader;
    bool filters_rows;
    bool stock;     /* the stream is pgoutput's */
    uint64_t turns; /* how often capture may have added descriptions of its own */
    bool in_transaction;
    commit_mark reading;
    uint64_t syncs_read;
    bool stirred;   /* the log has something that a look should judge */
    bool troubled;  /* some table's `due` has changed */
    bool needs_all; /* a look has found that only a reload of all tables will do */
    bool unsaved;   /* it has findings that reading the log would not give again */
    uint64_t saved_position;
    int64_t next_save_ms;
} ledger;

/* An entry of `unsure`. */
typedef struct unsure_commit {
    commit_mark commit;
    uint64_t before; /* the position of the transaction before it */
} unsure_commit;

/* Loads what was saved. Afterwards it has yet to read the rest of the log. */
changelog_status ledger_open(ledger *book, const char *path, const intake *log,
                             changelog_error *error);
/* Takes the plugin and the options that shape the stream from here on. */
void ledger_take_options(ledger *book);
void ledger_free(ledger *book);

/* Reads a little of what is durable; CHANGELOG_AGAIN when there is no more. */
changelog_status ledger_read(ledger *book, changelog_error *error);
changelog_status ledger_catch_up(ledger *book, changelog_error *error);
/* Catches up, and then stores it unless nothing has changed. */
changelog_status ledger_save(ledger *book, changelog_error *error);
/* For ledger_open. */
changelog_status ledger_load(ledger *book, bool *damaged, changelog_error *error);

/* What a snapshot that is taken from now on includes at least. */
visibility ledger_visibility(const ledger *book);
/* Takes note of a snapshot that has been taken. */
void ledger_settle(ledger *book, const visibility *view);

static inline size_t ledger_count(const ledger *book)
{
    return book->rules.leaves.count;
}

static inline ledger_table *ledger_at(const ledger *book, size_t index)
{
    return (ledger_table *)book->rules.leaves.all[index];
}

static inline ledger_table *ledger_find(const ledger *book, uint32_t id)
{
    return (ledger_table *)leaf_find(&book->rules.leaves, id);
}

static inline bool ledger_holds_rows(const ledger_table *table)
{
    return table->uncounted || table->rows != 0;
}

/* From `*index` on, the next leaf that is described under this name but as another table. */
ledger_table *ledger_next_namesake(const ledger *book, const cl_relation *name, size_t *index);

/* Whether the log is meant to have all its rows. With --no-snapshot, that of an old table is not.
 */
bool ledger_wants_whole(const ledger *book, const ledger_table *table);
/* `found_at` is as in ledger_table. */
void ledger_mark_due(ledger *book, ledger_table *table, repair_cause cause, uint64_t found_at);
void ledger_note_storage(ledger *book, ledger_table *table, uint64_t storage);
/* Marks the tables that --whole-rows names and has no rows of. It must have caught up. */
void ledger_note_unkept(ledger *book);
/*
 * The log is about to get rows of a table from this one of its `parts`, which a look may miss. That
 * is 0 if it has left the table. The rows are also those of the tables `beneath`, which lack them
 * in the log if they turn out to stand alone.
 */
changelog_status ledger_note_part(ledger *book, const changelog_table *shape, uint32_t part,
                                  const id_list *beneath, changelog_error *error);
/* Removes the tables that are gone, unless readers have yet to hear of that. */
void ledger_sweep(ledger *book);

#endif
