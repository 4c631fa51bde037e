/*
 * Standard output. Commands append to one buffer, and say when it may be written. After a write has
 * failed, everything is discarded and the functions that write return false.
 */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "common/program/text.h"

cl_buffer *output_buffer(void);
/* True when the system has taken everything appended so far. */
bool output_flush(void);
bool output_is_pipe(void);
/* Flushes, and waits until a pipe's reader has taken everything. False if it has left instead. */
bool output_await_reader(void);
/* Writes only when enough has gathered. Call it after each record. */
bool output_drain(void);
/*
 * Flushes, reports a failed write, and returns the command's exit status. A consumer that has left,
 * as `head` does, is no failure.
 */
int output_finish(int status);

#endif
