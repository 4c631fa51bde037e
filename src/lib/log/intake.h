/* Decides which of a server's frames go into a log: whole transactions, once each. */
#ifndef CL_INTAKE_H
#define CL_INTAKE_H

#include "lib/log/packer.h"

typedef struct cl_intake {
    cl_store store;
    uint64_t segment_size;
    cl_unpacker unpacker; /* only for reading heads */

    cl_preamble preamble;
    bool preamble_due;       /* the segment so far would leave a reader with another one */
    uint64_t preamble_size;  /* as last written */
    uint64_t connection_lsn; /* of the last commit since the START frame */

    bool packs;
    cl_packer packer;     /* it is empty while a transaction is unfinished */
    uint64_t loose_bytes; /* of the segment, in transactions that a block could have taken */
    cl_buffer loose_ids;  /* of segments that have ended with many of those, oldest first */

    /* The unfinished transaction. */
    struct {
        bool open;
        bool from_server; /* it has a frame that no reload could have */
        uint32_t xid;
        uint64_t changes;
        uint64_t pieces;
        uint64_t pieces_offset;
    } run;
} cl_intake;

/* Frees all but the store. */
void cl_intake_free(cl_intake *intake);

changelog_status cl_intake_frame(cl_intake *intake, cl_span frame, changelog_error *error);
/* Takes a frame that comes from a segment, and so may be a block. */
changelog_status cl_intake_stored_frame(cl_intake *intake, const cl_input_frame *stored,
                                        changelog_error *error);
/* Passes what the packer holds to the store. Call it before every sync. */
changelog_status cl_intake_release(cl_intake *intake, bool for_sync, changelog_error *error);
changelog_status cl_intake_commit_reload(cl_intake *intake, uint64_t lsn, int64_t time,
                                         changelog_error *error);
/* Begins a new segment, if there is a transaction in this one and none is under way. */
changelog_status cl_intake_roll(cl_intake *intake, changelog_error *error);

#endif
