/* 64 bits that stand for a value. They are keyed anew in each run, so no data is always unlucky. */
#ifndef STATE_FINGERPRINT_H
#define STATE_FINGERPRINT_H

#include "common/program/text.h"

typedef uint64_t fingerprint;

/* No value has these. */
enum { FINGERPRINT_UNKNOWN = 0, FINGERPRINT_NULL = 1 };

typedef struct fingerprinter {
    uint64_t key[2];
    cl_buffer text;
} fingerprinter;

void fingerprinter_init(fingerprinter *prints);
void fingerprinter_free(fingerprinter *prints);

/* An unchanged value counts as unknown. Integers keep their order, and so stay together as keys. */
fingerprint fingerprint_value(fingerprinter *prints, changelog_value value);
fingerprint fingerprint_cells(const fingerprinter *prints, const fingerprint *cells, size_t count);

#endif
