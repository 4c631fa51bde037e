#include "format/crc32c.h"

/* A CRC is linear, so a byte's entry is the XOR of the entries of its bits. */
#define BIT(byte, bit, entry) (((byte) >> (bit)) & 1 ? UINT32_C(entry) : 0)
#define ENTRY(i)                                                                                   \
    (BIT(i, 0, 0xF26B8303) ^ BIT(i, 1, 0xE13B70F7) ^ BIT(i, 2, 0xC79A971F) ^                       \
     BIT(i, 3, 0x8AD958CF) ^ BIT(i, 4, 0x105EC76F) ^ BIT(i, 5, 0x20BD8EDE) ^                       \
     BIT(i, 6, 0x417B1DBC) ^ BIT(i, 7, 0x82F63B78))
#define ENTRIES_4(i) ENTRY(i), ENTRY((i) + 1), ENTRY((i) + 2), ENTRY((i) + 3)
#define ENTRIES_16(i) ENTRIES_4(i), ENTRIES_4((i) + 4), ENTRIES_4((i) + 8), ENTRIES_4((i) + 12)
#define ENTRIES_64(i)                                                                              \
    ENTRIES_16(i), ENTRIES_16((i) + 16), ENTRIES_16((i) + 32), ENTRIES_16((i) + 48)

static const uint32_t table[256] = {ENTRIES_64(0), ENTRIES_64(64), ENTRIES_64(128),
                                    ENTRIES_64(192)};

uint32_t cl_crc32c_portable(uint32_t crc, cl_span bytes)
{
    crc = ~crc;
    for (size_t i = 0; i < bytes.size; i++)
        crc = table[(crc ^ bytes.data[i]) & 0xFF] ^ (crc >> 8);
    return ~crc;
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>

__attribute__((target("sse4.2"))) static uint32_t crc32c_sse42(uint32_t crc, cl_span bytes)
{
    uint64_t state = ~crc;
    size_t at = 0;

    for (; at + 8 <= bytes.size; at += 8) {
        uint64_t word;

        memcpy(&word, bytes.data + at, sizeof(word));
        state = _mm_crc32_u64(state, word);
    }
    for (; at < bytes.size; at++)
        state = _mm_crc32_u8((uint32_t)state, bytes.data[at]);
    return ~(uint32_t)state;
}
#endif

uint32_t cl_crc32c(uint32_t crc, cl_span bytes)
{
#if defined(__x86_64__) && defined(__GNUC__)
    if (__builtin_cpu_supports("sse4.2"))
        return crc32c_sse42(crc, bytes);
#endif
    return cl_crc32c_portable(crc, bytes);
}
