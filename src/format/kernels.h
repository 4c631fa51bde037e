/* The innermost loops over integer vectors, for any processor and for those with AVX2. */
#ifndef CL_KERNELS_H
#define CL_KERNELS_H

#include <stddef.h>
#include <stdint.h>

typedef struct cl_bounds {
    int64_t low;
    int64_t high;
} cl_bounds;

/* Offsets of 1 to 64 bits lie in `bytes` as formats/frames.md says: byte planes, then the rest. */
typedef struct cl_kernels {
    /* With no values, `low` is above `high`. */
    cl_bounds (*bounds)(const int64_t *values, size_t count);
    void (*pack)(const uint64_t *offsets, size_t count, unsigned width, uint8_t *bytes);
    /* Each value is `base` plus its offset. */
    void (*unpack)(const uint8_t *bytes, size_t count, unsigned width, uint64_t base,
                   uint64_t *values);
} cl_kernels;

static inline size_t cl_packed_size(size_t count, unsigned width)
{
    return width / 8 * count + (width % 8 * count + 7) / 8;
}

/* The fastest that this processor can run. */
const cl_kernels *cl_best_kernels(void);
const cl_kernels *cl_portable_kernels(void);

#endif
