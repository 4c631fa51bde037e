/* Memory that overflows into an unnamed temporary file. It is addressed by offset; 0 is no place.
 */
#ifndef CLI_OPS_SCRATCH_H
#define CLI_OPS_SCRATCH_H

#include "server/problem.h"

typedef struct scratch scratch;

/* Keeps about `memory` bytes in memory. The file is made in $TMPDIR when it is first needed. */
scratch *scratch_new(uint64_t memory);
void scratch_free(scratch *space);

/* The place of `size` new bytes, all zero. */
uint64_t scratch_allocate(scratch *space, uint64_t size);

/* Once the file has failed, everything reads as zero. Ask scratch_check before trusting a result.
 */
void scratch_read(scratch *space, uint64_t place, void *bytes, size_t size);
void scratch_write(scratch *space, uint64_t place, const void *bytes, size_t size);
bool scratch_check(const scratch *space, problem *failure);

#endif
