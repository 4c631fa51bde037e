/* The file `durable`, which says how far a log may be read, and the notes that go with it. */
#ifndef CL_DURABLE_H
#define CL_DURABLE_H

#include "lib/log/folder.h"
#include "lib/log/pairs.h"

#define CL_DURABLE_FILE "durable"
#define CL_WRITER_LOCK_FILE "lock"
#define CL_SOURCE_NAME_SIZE 512

typedef struct cl_durable {
    uint64_t generation;
    uint64_t segment; /* the last one */
    uint64_t size;    /* of its durable part */
    uint64_t last_lsn;
    int64_t latest_time;
    uint64_t complete;
    uint64_t notes;                   /* their generation; 0 before the first */
    char system[CL_SOURCE_NAME_SIZE]; /* "" before the first start frame */
    char database[CL_SOURCE_NAME_SIZE];
} cl_durable;

changelog_status cl_durable_create(const cl_folder *log, const cl_durable *state,
                                   changelog_error *error);
changelog_status cl_durable_open(const cl_folder *log, int flags, int *fd, changelog_error *error);
/* Gives it the next generation. The segment's bytes must be durable already. */
changelog_status cl_durable_write(const cl_folder *log, int fd, cl_durable *state,
                                  changelog_error *error);

/* The newest state. It is on disk by the time this returns. */
changelog_status cl_durable_read(const cl_folder *log, int fd, cl_durable *state,
                                 changelog_error *error);
/* Updates `state`, but leaves a sync that is under way to the writer, and so to a later call. */
changelog_status cl_durable_refresh(const cl_folder *log, int fd, cl_durable *state,
                                    changelog_error *error);
/* Opens, reads and closes. */
changelog_status cl_durable_load(const cl_folder *log, cl_durable *state, changelog_error *error);

/* Writes the next generation of notes, which counts once `state` is written. */
changelog_status cl_notes_write(const cl_folder *log, cl_durable *state, const cl_pairs *notes,
                                changelog_error *error);
changelog_status cl_notes_read(const cl_folder *log, const cl_durable *state, cl_pairs *notes,
                               changelog_error *error);

#endif
