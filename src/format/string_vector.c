#include "format/string_vector.h"

#define DICTIONARY_MOST 4096
/* Giving up on long collision chains keeps the work linear, whatever the strings are. */
#define MOST_PROBES 24
/* Strings that hardly repeat within this many are taken to be unique. */
#define TRIAL_SIZE 128
#define TRIAL_REPEATS 4

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

/* Looks at no more than about 64 bytes, spread over the string. */
static uint64_t hash_string(cl_span string)
{
    size_t stride = CL_MAX(8, string.size / 8);
    uint64_t hash = string.size;
    uint64_t word = 0;

    if (string.size < 8) {
        for (size_t i = 0; i < string.size; i++)
            word = word << 8 | string.data[i];
        return mix(hash, word << 3);
    }
    for (size_t at = 0; at + 8 < string.size; at += stride) {
        memcpy(&word, string.data + at, 8);
        hash = mix(hash, word);
    }
    memcpy(&word, string.data + string.size - 8, 8);
    return mix(mix(hash, word), 0);
}

static bool same_string(cl_span a, cl_span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Returns the number of entries, or 0 if a dictionary would not pay. */
static size_t build_dictionary(cl_encoder *encoder, const cl_span *strings, size_t count,
                               cl_span *entries, int64_t *indexes)
{
    size_t most = CL_MIN(count / 2, DICTIONARY_MOST);
    size_t size = 16;
    size_t distinct = 0;
    uint16_t *slots;

    while (size < 4 * most)
        size *= 2;
    slots = cl_encoder_alloc(encoder, size * sizeof(*slots));
    if (!slots)
        return 0;
    memset(slots, 0, size * sizeof(*slots));
    for (size_t i = 0; i < count; i++) {
        size_t slot = (size_t)hash_string(strings[i]) & (size - 1);

        for (size_t probes = 0; slots[slot] && !same_string(entries[slots[slot] - 1], strings[i]);
             slot = (slot + 1) & (size - 1))
            if (++probes > MOST_PROBES)
                return 0;
        if (!slots[slot]) {
            if (distinct == most)
                return 0;
            entries[distinct++] = strings[i];
            slots[slot] = (uint16_t)distinct;
        }
        if (i == TRIAL_SIZE && distinct > TRIAL_SIZE - TRIAL_REPEATS)
            return 0;
        indexes[i] = slots[slot] - 1;
    }
    return distinct;
}

static void write_joined(cl_encoder *encoder, const cl_span *strings, size_t count)
{
    int64_t *lengths = cl_encoder_alloc(encoder, count * sizeof(*lengths));
    size_t total = 0;
    uint8_t *bytes;

    if (!lengths)
        return;
    for (size_t i = 0; i < count; i++) {
        lengths[i] = (int64_t)strings[i].size;
        total += strings[i].size;
    }
    cl_integers_write(encoder, lengths, count);
    bytes = cl_pack_bin_space(encoder->out, total);
    for (size_t i = 0; bytes && i < count; bytes += strings[i++].size)
        if (strings[i].size)
            memcpy(bytes, strings[i].data, strings[i].size);
}

void cl_strings_write(cl_encoder *encoder, const cl_span *strings, size_t count)
{
    cl_span *entries = cl_encoder_alloc(encoder, count / 2 * sizeof(*entries));
    int64_t *indexes = cl_encoder_alloc(encoder, count * sizeof(*indexes));
    size_t distinct = 0;

    if (entries && indexes && !(encoder->without & CL_WITHOUT_STRING_DICTIONARIES))
        distinct = build_dictionary(encoder, strings, count, entries, indexes);
    cl_pack_array(encoder->out, distinct ? 4 : 2);
    if (distinct == 0) {
        write_joined(encoder, strings, count);
        return;
    }
    write_joined(encoder, entries, distinct);
    cl_pack_uint(encoder->out, distinct);
    cl_integers_write(encoder, indexes, count);
}

static bool split(cl_cursor *in, cl_arena *scratch, cl_span joined, cl_span *entries, size_t count)
{
    const int64_t *lengths = cl_indexes_read(in, scratch, count, joined.size + 1);
    uint64_t total = 0;

    if (!lengths)
        return false;
    for (size_t i = 0; i < count; i++)
        total += (uint64_t)lengths[i];
    if (total != joined.size)
        return cl_malformed(in, "the lengths of strings do not add up to their bytes");
    for (size_t i = 0; i < count; joined.data += lengths[i++])
        entries[i] = (cl_span){joined.data, (size_t)lengths[i]};
    return true;
}

bool cl_strings_read(cl_cursor *in, cl_arena *scratch, cl_span *into, size_t count,
                     cl_strings *strings)
{
    size_t length = cl_read_array(in, 2);
    cl_cursor lengths = cl_cursor_over(cl_skip(in, 1));
    cl_span joined = cl_read_bytes(in);
    size_t entry_count = count;
    cl_span *entries = into;
    const int64_t *indexes = NULL;
    uint64_t total = 0;

    if (length == 4) {
        entry_count = (size_t)cl_read_uint(in, count);
        entries = cl_cursor_alloc(in, scratch, entry_count * sizeof(*entries));
        indexes = cl_indexes_read(in, scratch, count, entry_count);
    } else if (length != 2) {
        cl_too_new(in, "an unknown form of string vector");
    }
    if (in->fault || !split(&lengths, scratch, joined, entries, entry_count))
        return cl_inherit_fault(in, &lengths);
    for (size_t i = 0; indexes && i < count; i++) {
        into[i] = entries[indexes[i]];
        total += into[i].size;
    }
    *strings =
        (cl_strings){entries, entry_count, indexes, joined, total - CL_MIN(total, joined.size)};
    return true;
}
