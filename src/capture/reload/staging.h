/* Finished copies of tables, which wait in files until the stream reaches their position. */
#ifndef CAPTURE_STAGING_H
#define CAPTURE_STAGING_H

#include "capture/capture.h"

typedef struct staged_copy {
    uint64_t lsn;   /* the position in the WAL at which the copy equals its table */
    bool postponed; /* the log has the transaction at `lsn` already, so the copy comes after it */
    int64_t micros;
    uint32_t table;
} staged_copy;

/* WAL records end at multiples of 8, so no transaction has the position of a postponed copy. */
static inline uint64_t staged_commit_lsn(staged_copy copy)
{
    return copy.lsn + copy.postponed;
}

/* In the order of their positions. All zeros is empty. */
typedef struct staging {
    staged_copy *copies;
    size_t count;
} staging;

/* Replaces `staged`, and removes the files that are unfinished or that the log has taken. */
changelog_status staging_list(capture *run, staging *staged, changelog_error *error);
void staging_free(staging *staged);
changelog_status staging_clear(capture *run, changelog_error *error);
/* Postpones the copies that the stream has passed to the log's present position. */
changelog_status staging_postpone(capture *run, changelog_error *error);

/* A copy that is being written. It gets its name only once it is whole and durable. */
typedef struct draft {
    FILE *file;
    const char *log;
    char name[FOLDER_NAME_SIZE];
} draft;

changelog_status draft_open(draft *output, const char *log, staged_copy copy,
                            changelog_error *error);
changelog_status draft_write(draft *output, cl_span frame, changelog_error *error);
changelog_status draft_finish(draft *output, changelog_error *error);
/* Closes it if it is open, and removes it unless it is finished. */
void draft_close(draft *output);

/* Appends one copy's frames to the log. A copy that proves damaged is removed. */
changelog_status staging_append(capture *run, staged_copy copy, changelog_error *error);

#endif
