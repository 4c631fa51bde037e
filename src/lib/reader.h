#ifndef CL_READER_H
#define CL_READER_H

#include "lib/assembler.h"
#include "lib/decoder.h"
#include "lib/log/tail.h"
#include "lib/slicer.h"

/* Bytes go through the assembler's input, unpacker and spools, and then through the decoder. */
struct changelog_reader {
    cl_assembler assembler;
    cl_decoder decoder;
    cl_slicer slicer;
    cl_tail *tail; /* NULL unless the input is a log */
    cl_arena option_arena;
    bool started;

    cl_step step;
    bool in_transaction;
    size_t next_batch;
    size_t next_run;

    changelog_error failure; /* its code is CHANGELOG_OK until something fails */
    uint64_t sound_position; /* from before the step that failed */
};

/* With `exact`, even position 0 must still be in the log. */
changelog_status cl_reader_add_log(changelog_reader *reader, const char *path, unsigned flags,
                                   bool exact, changelog_error *error);

/* As changelog_reader_next_change, but takes up to `most` changes that follow in one batch. */
changelog_status cl_reader_next_run(changelog_reader *reader, size_t most, cl_run *run,
                                    changelog_error *error);

/* After CHANGELOG_AGAIN from a log, gives back the buffers that a backlog has made large. */
void cl_reader_shrink(changelog_reader *reader);

#endif
