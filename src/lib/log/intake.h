/* Decides which of a server's frames go into a log: whole transactions, once each. */
#ifndef CL_INTAKE_H
#define CL_INTAKE_H

#include "lib/log/preamble.h"
#include "lib/unpacker.h"

typedef struct cl_intake {
    cl_store store;
    uint64_t segment_size;
    cl_unpacker unpacker; /* only for reading heads */

    cl_preamble preamble;
    bool preamble_due;       /* the segment so far would leave a reader with another one */
    uint64_t preamble_size;  /* as last written */
    uint64_t connection_lsn; /* of the last commit since the START frame */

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

changelog_status cl_intake_frame(cl_intake *intake, cl_span frame, changelog_error *error);
changelog_status cl_intake_commit_reload(cl_intake *intake, uint64_t lsn, int64_t time,
                                         changelog_error *error);
/* Begins a new segment, if there is a transaction in this one and none is under way. */
changelog_status cl_intake_roll(cl_intake *intake, changelog_error *error);

#endif
