/* A reader over the sources on a command line. Each function reports its own errors. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include "bound.h"

typedef struct source {
    changelog_reader *reader;
    const char *log; /* its folder, if the source is one */
    bool follow;
    changelog_subscriber *subscriber; /* set these two before adding sources */
    bool may_wait; /* some input is a pipe or the like, where a read can take any time */
} source;

/* Creates the reader, with its warnings going to standard error. */
void source_init(source *input);
void source_free(source *input);

bool source_is_log(const char *path);
/* Adds files and standard input for `-`, or one log. Returns an exit status. */
int source_add(source *input, const char *command_name, int count, char **paths);

/* Skips as much of a log as lies before the bound. Returns an exit status. */
int source_seek(source *input, const cl_point *since);

/*
 * CHANGELOG_OK, CHANGELOG_END, an error, or CHANGELOG_AGAIN at the end of a followed log. It
 * flushes the output before a read that may wait.
 */
changelog_status source_next(source *input, const changelog_transaction **txn);

/* After CHANGELOG_END, notes what the input holds only in part. */
void source_note_end(const source *input);

#endif
