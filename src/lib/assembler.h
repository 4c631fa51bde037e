/* From frames to transactions: holds each until it ends, and drops repeats and rolled-back work. */
#ifndef CL_ASSEMBLER_H
#define CL_ASSEMBLER_H

#include "lib/objects.h"
#include "lib/sequence.h"
#include "lib/unpacker.h"

/* A transaction that has begun and not ended. */
typedef struct cl_pending {
    struct cl_pending *next;
    uint32_t xid;
    bool streamed;
    bool abandoned;   /* a START frame came; the consumer has yet to be told */
    cl_head prepare;  /* its `lsn` is 0 unless prepared */
    cl_arena strings; /* those of `prepare`, or of the COMMIT during a second reading */
    uint64_t offset;  /* of its first frame */
    uint64_t changes;
    cl_spool spool;
    /* A run in a log needs no spool, because it can be read a second time. */
    bool in_place;
    uint64_t end; /* of its COMMIT, once the second reading has begun */
} cl_pending;

typedef enum cl_step_kind {
    CL_STEP_START,  /* forget all tables */
    CL_STEP_TABLES, /* only the descriptions in the parts count */
    CL_STEP_BLOCK,  /* the one part holds the changes of the transactions that follow */
    CL_STEP_TRANSACTION
} cl_step_kind;

/* What the assembler found. Its parts come from cl_assembler_next_part. */
typedef struct cl_step {
    cl_step_kind kind;
    changelog_transaction transaction;
    uint64_t first_seq;
    bool even_if_empty;
    /* A transaction of a block has no parts, but so many of the block's changes from that one on.
     */
    uint64_t block_changes;
    uint64_t block_first;
} cl_step;

typedef struct cl_assembler {
    cl_unpacker unpacker;
    cl_sequence sequence;
    cl_spool_budget budget;
    bool uncommitted; /* hand out STREAM frames as they come */

    cl_pending *pending;
    cl_pending *run; /* the one among them that is a run of PART frames */
    size_t abandoned;

    /* The parts of the current step: a single one, or the spool of the transaction that ended. */
    bool has_single_part;
    cl_part single_part;
    cl_pending *ended;
    uint64_t spool_at;
    cl_buffer storage;

    cl_head block; /* its `commits` are those that are left, and `count` the changes before them */
    uint64_t block_offset;

    uint64_t repeats;
    uint64_t interruptions;
} cl_assembler;

void cl_assembler_free(cl_assembler *assembler);
changelog_status cl_assembler_next(cl_assembler *assembler, cl_step *step, changelog_error *error);
/* A part lives until the next call of either function. */
changelog_status cl_assembler_next_part(cl_assembler *assembler, cl_part *part,
                                        changelog_error *error);

/* The bytes at the end of the input that belong to an unfinished frame or run of frames. */
uint64_t cl_assembler_cut_off_bytes(const cl_assembler *assembler);

#endif
