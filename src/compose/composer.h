/* Turns the changes that a program makes up, repeats or translates into frames. */
#ifndef COMPOSE_COMPOSER_H
#define COMPOSE_COMPOSER_H

#include "common/error.h"
#include "format/writer.h"

typedef changelog_status frame_taker(void *context, cl_span frame, changelog_error *error);

/* Zeroed can be freed. It must not be moved once it is open. */
typedef struct composer {
    cl_writer writer;
    void *shapes; /* a tsearch tree, by leaf */
    struct known_shape *latest;
    frame_taker *take;
    void *context;
    changelog_error failure; /* the first of `take` */
} composer;

/* For a transaction of capture's own, whose frames can be joined with any others. */
void composer_open(composer *out, frame_taker *take, void *context);
/* Begin each transaction in its `writer`. `start` may be NULL. */
void composer_open_stream(composer *out, const cl_writer_options *options, const cl_start *start,
                          frame_taker *take, void *context);
void composer_free(composer *out);

/* `table` is the change's description, or NULL. This sets the change's shape from it. */
changelog_status composer_add(composer *out, const changelog_table *table, cl_change change,
                              changelog_error *error);
/* A row change that was read, ready to be added. Both arrays get a cell for each column. */
cl_change change_as_sent(changelog_change change, cl_cell *before, cl_cell *after);
/* Repeats a change of the log. An insert becomes a snapshot row, and a truncate a reload's. */
changelog_status composer_repeat(composer *out, changelog_change change, changelog_error *error);
changelog_status composer_flush(composer *out, changelog_error *error);
changelog_status composer_commit(composer *out, cl_head head, changelog_error *error);

#endif
