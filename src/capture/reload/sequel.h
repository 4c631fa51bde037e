/*
 * The stream goes on while tables are copied, so a copy is old by the time that the log takes it.
 * Its sequel is what the log holds of its table and its snapshot does not include. The reload
 * repeats that behind the copy's rows, and so leaves the table as it is at the reload's own
 * position.
 */
#ifndef CAPTURE_SEQUEL_H
#define CAPTURE_SEQUEL_H

#include "capture/reload/staging.h"
#include "compose/composer.h"

typedef struct sequel_table {
    uint32_t id; /* of a leaf, or of a root with all its leaves */
    size_t view;
    bool counts_only;
    bool repeated; /* some change of it is among the frames */
    int64_t rows_gained;
} sequel_table;

/* The sequels of several copies. Zeroed is closed. It must not be moved once it has begun. */
typedef struct sequel {
    visibility *views;
    size_t view_count;
    sequel_table *tables;
    size_t count;

    capture *run;
    changelog_reader *reader;
    bool in_transaction;
    commit_mark reading;
    uint64_t syncs_read;
    composer frames;
    draft spool;
} sequel;

/* Adds a snapshot, and then the tables that were read under it. */
void sequel_add_view(sequel *rest, const visibility *view);
void sequel_add_table(sequel *rest, uint32_t id, bool counts_only);
changelog_status sequel_add_staged(sequel *rest, capture *run, const staging *staged,
                                   changelog_error *error);
changelog_status sequel_begin(sequel *rest, capture *run, changelog_error *error);
void sequel_free(sequel *rest);

/*
 * Reads a little of what is durable; CHANGELOG_AGAIN when there is no more. It fails with
 * CHANGELOG_ERROR_INCOMPLETE if retention has removed what it needs.
 */
changelog_status sequel_read(sequel *rest, changelog_error *error);
changelog_status sequel_catch_up(sequel *rest, changelog_error *error);
/* NULL if it was not added. */
sequel_table *sequel_find(const sequel *rest, uint32_t id);
/* Appends the frames to the log. Afterwards it can only be freed. */
changelog_status sequel_append(sequel *rest, changelog_error *error);

#endif
