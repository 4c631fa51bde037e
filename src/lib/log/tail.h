/* Leads a reader through a log: from its position, segment by segment, up to the durable end. */
#ifndef CL_TAIL_H
#define CL_TAIL_H

#include "lib/assembler.h"

typedef struct cl_tail cl_tail;

/* Without `exact`, position 0 stands for the oldest transaction that the log still holds. */
changelog_status cl_tail_open(const char *path, bool follow, bool exact, cl_tail **tail,
                              changelog_error *error);
void cl_tail_close(cl_tail *tail);

/* Call it when the assembler has run out of input. CHANGELOG_OK means that it now has more. */
changelog_status cl_tail_advance(cl_tail *tail, cl_assembler *assembler, changelog_error *error);
changelog_status cl_tail_wait(cl_tail *tail, int timeout_ms, changelog_error *error);

#endif
