#include "format/kernels.h"

#include "common/memory.h"

/* So that each caller compiles the loop for its own instruction set. */
#define LOOP static inline __attribute__((always_inline))

LOOP cl_bounds widen_bounds(cl_bounds bounds, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bounds.low = CL_MIN(bounds.low, values[i]);
        bounds.high = CL_MAX(bounds.high, values[i]);
    }
    return bounds;
}

LOOP void pack_planes(const uint64_t *restrict offsets, size_t count, unsigned width,
                      uint8_t *restrict bytes)
{
    for (unsigned shift = 0; shift + 8 <= width; shift += 8, bytes += count)
        for (size_t i = 0; i < count; i++)
            bytes[i] = (uint8_t)(offsets[i] >> shift);
}

/* Eight remainders of r bits fill r bytes. `done` is a multiple of 8. */
static void pack_remainders(const uint64_t *offsets, size_t done, size_t count, unsigned width,
                            uint8_t *bytes)
{
    size_t r = width % 8;

    for (bytes += width / 8 * count + done / 8 * r; r && done < count; done += 8) {
        size_t group = CL_MIN(8, count - done);
        uint64_t bits = 0;

        for (size_t i = 0; i < group; i++)
            bits |= offsets[done + i] >> (width - r) << (i * r);
        for (size_t left = (group * r + 7) / 8; left; left--, bits >>= 8)
            *bytes++ = (uint8_t)bits;
    }
}

/* Unpacks the values from `first` on, which is a multiple of 8. */
static void unpack_from(size_t first, const uint8_t *restrict bytes, size_t count, unsigned width,
                        uint64_t base, uint64_t *restrict values)
{
    size_t r = width % 8;
    const uint8_t *rest = bytes + width / 8 * count + first / 8 * r;

    for (size_t i = first; r == 0 && i < count; i++)
        values[i] = base;
    for (size_t done = first; r && done < count; done += 8, rest += r) {
        size_t group = CL_MIN(8, count - done);
        uint64_t bits = 0;

        for (size_t i = 0; i < (group * r + 7) / 8; i++)
            bits |= (uint64_t)rest[i] << (8 * i);
        for (size_t i = 0; i < group; i++, bits >>= r)
            values[done + i] = base + ((bits & ((1U << r) - 1)) << (width - r));
    }
    for (unsigned shift = 0; shift + 8 <= width; shift += 8, bytes += count)
        for (size_t i = first; i < count; i++)
            values[i] += (uint64_t)bytes[i] << shift;
}

static cl_bounds portable_bounds(const int64_t *values, size_t count)
{
    return widen_bounds((cl_bounds){INT64_MAX, INT64_MIN}, values, count);
}

static void portable_pack(const uint64_t *offsets, size_t count, unsigned width, uint8_t *bytes)
{
    pack_planes(offsets, count, width, bytes);
    pack_remainders(offsets, 0, count, width, bytes);
}

static void portable_unpack(const uint8_t *bytes, size_t count, unsigned width, uint64_t base,
                            uint64_t *values)
{
    unpack_from(0, bytes, count, width, base, values);
}

const cl_kernels *cl_portable_kernels(void)
{
    static const cl_kernels kernels = {portable_bounds, portable_pack, portable_unpack};

    return &kernels;
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

AVX2 LOOP __m256i load(const void *values)
{
    return _mm256_loadu_si256(values);
}

/* Four runs side by side, because each comparison waits for the one before it. */
AVX2 static cl_bounds avx2_bounds(const int64_t *values, size_t count)
{
    enum { SIDE_BY_SIDE = 16 };
    cl_bounds bounds = {INT64_MAX, INT64_MIN};
    __m256i low[4];
    __m256i high[4];
    int64_t found[2 * SIDE_BY_SIDE];
    size_t done = SIDE_BY_SIDE;

    if (count < (size_t)4 * SIDE_BY_SIDE)
        return widen_bounds(bounds, values, count);
    for (size_t i = 0; i < 4; i++)
        low[i] = high[i] = load(values + 4 * i);
    for (; done + SIDE_BY_SIDE <= count; done += SIDE_BY_SIDE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            __m256i next = load(values + done + 4 * i);

            low[i] = _mm256_blendv_epi8(low[i], next, _mm256_cmpgt_epi64(low[i], next));
            high[i] = _mm256_blendv_epi8(high[i], next, _mm256_cmpgt_epi64(next, high[i]));
        }
    }
    memcpy(found, low, sizeof(low));
    memcpy(found + SIDE_BY_SIDE, high, sizeof(high));
    return widen_bounds(widen_bounds(bounds, found, CL_LENGTH(found)), values + done, count - done);
}

/* How many values lie in groups of 8 whose remainders can be moved as a whole word. */
static size_t in_whole_words(size_t count, size_t r)
{
    size_t size = (count * r + 7) / 8;

    if (r == 0)
        return count / 8 * 8;
    return size < 8 ? 0 : 8 * CL_MIN(count / 8, (size - 8) / r + 1);
}

/* Where the remainders of four values lie in their word. */
AVX2 LOOP __m256i places(long long first, long long r)
{
    return _mm256_set_epi64x((first + 3) * r, (first + 2) * r, (first + 1) * r, first * r);
}

AVX2 static void avx2_pack(const uint64_t *offsets, size_t count, unsigned width, uint8_t *bytes)
{
    unsigned r = width % 8;
    size_t whole = r ? in_whole_words(count, r) : 0;
    uint8_t *rest = bytes + width / 8 * count;
    __m128i shift = _mm_cvtsi32_si128((int)(width - r));

    pack_planes(offsets, count, width, bytes);
    for (size_t done = 0; done < whole; done += 8, rest += r) {
        __m256i four = _mm256_or_si256(
            _mm256_sllv_epi64(_mm256_srl_epi64(load(offsets + done), shift), places(0, r)),
            _mm256_sllv_epi64(_mm256_srl_epi64(load(offsets + done + 4), shift), places(4, r)));
        __m128i two = _mm_or_si128(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1));
        uint64_t word = (uint64_t)(_mm_cvtsi128_si64(two) | _mm_extract_epi64(two, 1));

        memcpy(rest, &word, sizeof(word));
    }
    pack_remainders(offsets, whole, count, width, bytes);
}

AVX2 LOOP __m256i append_bytes(__m256i offsets, const uint8_t *four)
{
    int word;

    memcpy(&word, four, sizeof(word));
    return _mm256_or_si256(_mm256_slli_epi64(offsets, 8),
                           _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(word)));
}

AVX2 static void avx2_unpack(const uint8_t *bytes, size_t count, unsigned width, uint64_t base,
                             uint64_t *values)
{
    unsigned r = width % 8;
    size_t whole = in_whole_words(count, r);
    const uint8_t *rest = bytes + width / 8 * count;
    __m256i mask = _mm256_set1_epi64x((1LL << r) - 1);
    __m256i bases = _mm256_set1_epi64x((long long)base);

    for (size_t done = 0; done < whole; done += 8, rest += r) {
        long long word = 0;
        __m256i first;
        __m256i second;

        if (r)
            memcpy(&word, rest, sizeof(word));
        first = _mm256_and_si256(_mm256_srlv_epi64(_mm256_set1_epi64x(word), places(0, r)), mask);
        second = _mm256_and_si256(_mm256_srlv_epi64(_mm256_set1_epi64x(word), places(4, r)), mask);
        for (size_t plane = width / 8; plane--;) {
            first = append_bytes(first, bytes + plane * count + done);
            second = append_bytes(second, bytes + plane * count + done + 4);
        }
        _mm256_storeu_si256((void *)(values + done), _mm256_add_epi64(first, bases));
        _mm256_storeu_si256((void *)(values + done + 4), _mm256_add_epi64(second, bases));
    }
    unpack_from(whole, bytes, count, width, base, values);
}
#endif

const cl_kernels *cl_best_kernels(void)
{
#if defined(__x86_64__) && defined(__GNUC__)
    static const cl_kernels avx2 = {avx2_bounds, avx2_pack, avx2_unpack};

    if (__builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    return cl_portable_kernels();
}
