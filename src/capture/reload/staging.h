/* Finished copies of tables, which wait in files until the log takes them. */
#ifndef CAPTURE_STAGING_H
#define CAPTURE_STAGING_H

#include "capture/capture.h"

typedef struct staged_copy {
    uint64_t lsn; /* its snapshot includes no later transaction */
    int64_t micros;
    uint32_t table;
} staged_copy;

/* In the order of their positions. All zeros is empty. */
typedef struct staging {
    staged_copy *copies;
    size_t count;
} staging;

/* Replaces `staged`, and removes the files that the log has taken. */
changelog_status staging_list(capture *run, staging *staged, changelog_error *error);
void staging_free(staging *staged);
changelog_status staging_clear(capture *run, changelog_error *error);
changelog_status staging_remove(capture *run, staged_copy copy, changelog_error *error);
changelog_status staging_remove_drafts(capture *run, changelog_error *error);
/* The log's next sync records that it has taken all up to this one. */
void staging_mark_taken(capture *run, staged_copy last);
/* Fills in an empty `view` with what the copy's snapshot includes. */
changelog_status staging_visibility(capture *run, staged_copy copy, visibility *view,
                                    changelog_error *error);

/* A copy that is being written. It gets its name only once it is whole and durable. */
typedef struct draft {
    FILE *file;
    const char *log;
    char name[FOLDER_NAME_SIZE];
} draft;

changelog_status draft_open(draft *output, const char *log, staged_copy copy,
                            const visibility *view, changelog_error *error);
changelog_status draft_write(draft *output, cl_span frame, changelog_error *error);
changelog_status draft_finish(draft *output, changelog_error *error);
/* Ends it by appending its frames to the log, in place of staging them. */
changelog_status draft_append(capture *run, draft *output, changelog_error *error);
/* Closes it if it is open, and removes it unless it is finished. */
void draft_close(draft *output);

/* Its table as it was then. Release it. It is NULL for a damaged copy. */
changelog_status staging_description(capture *run, staged_copy copy, const changelog_table **shape,
                                     changelog_error *error);
/* Appends one copy's frames to the log. A copy that proves damaged is removed. */
changelog_status staging_append(capture *run, staged_copy copy, changelog_error *error);

#endif
