/* What a reader must know to begin in the middle of a connection: its START and its tables. */
#ifndef CL_PREAMBLE_H
#define CL_PREAMBLE_H

#include "format/frame.h"
#include "lib/log/store.h"

/* Zeroed is no connection. */
typedef struct cl_preamble {
    cl_buffer start;        /* the whole frame */
    cl_buffer descriptions; /* a cl_buffer for each ref */
} cl_preamble;

/* Leaves it zeroed. */
void cl_preamble_free(cl_preamble *preamble);
size_t cl_preamble_count(const cl_preamble *preamble);
cl_span cl_preamble_description(const cl_preamble *preamble, size_t ref);
/* Takes the descriptions in the body of a DESCRIBES frame. A fault is left in the cursor. */
cl_cursor cl_preamble_learn(cl_preamble *preamble, const cl_body *body);
changelog_status cl_preamble_write(const cl_preamble *preamble, cl_store *store,
                                   changelog_error *error);

/* Appends a frame of the writer's own making. */
changelog_status cl_store_frame(cl_store *store, const cl_head *head, unsigned flags, cl_span body,
                                changelog_error *error);

#endif
