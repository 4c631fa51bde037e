/* The head of a BLOCK frame: the transactions that share its body. */
#ifndef CL_BLOCK_H
#define CL_BLOCK_H

#include "format/frame.h"

/* Each head is that of a COMMIT with a time, and its `count` is its number of changes. */
void cl_block_write(cl_buffer *out, const cl_head *commits, size_t count);
/* Sets `commits` and `commit_count`, and gives the head the last `lsn` and the sum of `count`. */
void cl_block_read(cl_cursor *in, cl_arena *arena, cl_head *head);

#endif
