/* A reader over the files, the pipe or the log that a command line names. */
#ifndef SINK_INPUT_H
#define SINK_INPUT_H

#include "sink/remote.h"

/* Zeroed can be freed. */
typedef struct input {
    changelog_reader *reader;
    const char *log; /* its folder or URL, if the input is a log */
    remote answer;
    bool may_wait; /* some input is a pipe or the like, where a read can take any time */
} input;

/* The reader has no input yet. Its warnings become notices. */
input input_new(void);
void input_free(input *from);

bool input_is_log(const char *path);
/* Adds files and standard input for `-`, or one log with `flags`. `paths` ends with NULL. */
changelog_status input_add(input *from, char *const *paths, unsigned flags, changelog_error *error);

/* Reads the frames of a served log. `query` has further parameters, each after &. */
changelog_status input_add_url(input *from, const char *url, const char *query,
                               changelog_error *error);

/* After CHANGELOG_AGAIN. It may return early. */
changelog_status input_wait(input *from, int timeout_ms, changelog_error *error);
/* As changelog_reader_next, but only a URL or a followed log gives CHANGELOG_AGAIN. */
changelog_status input_next(input *from, const changelog_transaction **txn, changelog_error *error);
/* After CHANGELOG_END, raises a notice about what the input holds only in part. */
void input_report_leftovers(const input *from);

#endif
