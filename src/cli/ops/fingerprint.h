/* 64 bits that stand for a value. They are keyed anew in each run, so no data is always unlucky. */
#ifndef CLI_OPS_FINGERPRINT_H
#define CLI_OPS_FINGERPRINT_H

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

/* An unchanged value counts as unknown. */
fingerprint fingerprint_value(fingerprinter *prints, changelog_value value);
/* Of those `cells` that are `chosen`, in order; unknown if any of them is. */
fingerprint fingerprint_cells(const fingerprinter *prints, const fingerprint *cells,
                              const bool *chosen, size_t count);

#endif
