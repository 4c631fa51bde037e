/* What the fuzz targets share. docs/contributing.md says how to run them. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "changelog.h"
#include "format/envelope.h"

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            (void)fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition);    \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Each target defines this. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes the next frame that is whole, passing over other bytes. False at the end. */
bool take_frame(cl_span *rest, cl_envelope *envelope, cl_span *frame);

/* What a reader has delivered, in short. */
typedef struct digest {
    uint32_t checksum;
    size_t work;
    uint64_t lsn;
} digest;

/* Uses every accessor on each change, until the reader has no more. Returns the last status. */
changelog_status consume_changes(changelog_reader *reader, digest *seen);
/* Exports the reader's tables, and reads every byte of the arrays. */
void consume_as_arrow(changelog_reader *reader, unsigned flags);

#endif
