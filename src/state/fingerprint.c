/* The hash is SipHash-1-3, in the machine's byte order since no result leaves the process. */
#include "state/fingerprint.h"

#include "common/program/random.h"

typedef struct hash {
    uint64_t v[4];
} hash;

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static void mix(uint64_t *v)
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

static hash begin(const fingerprinter *prints)
{
    return (hash){{prints->key[0] ^ 0x736f6d6570736575, prints->key[1] ^ 0x646f72616e646f6d,
                   prints->key[0] ^ 0x6c7967656e657261, prints->key[1] ^ 0x7465646279746573}};
}

static void absorb(hash *state, uint64_t word)
{
    state->v[3] ^= word;
    mix(state->v);
    state->v[0] ^= word;
}

static fingerprint finish(hash *state, uint64_t length)
{
    absorb(state, length);
    state->v[2] ^= 0xff;
    for (int i = 0; i < 3; i++)
        mix(state->v);

    uint64_t result = state->v[0] ^ state->v[1] ^ state->v[2] ^ state->v[3];
    return result > FINGERPRINT_NULL ? result : ~result;
}

static fingerprint of_bytes(const fingerprinter *prints, const char *bytes, size_t size, bool raw)
{
    hash state = begin(prints);

    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;

        memcpy(&word, bytes + at, size - at < 8 ? size - at : 8);
        absorb(&state, word);
    }
    return finish(&state, size * 2 + raw);
}

void fingerprinter_init(fingerprinter *prints)
{
    *prints = (fingerprinter){.key = {random_number(), random_number()}};
}

void fingerprinter_free(fingerprinter *prints)
{
    cl_buffer_free(&prints->text);
}

fingerprint fingerprint_value(fingerprinter *prints, changelog_value value)
{
    changelog_state state = changelog_value_state(value);
    int64_t number;
    const char *bytes;
    size_t size;

    if (state != CHANGELOG_VALUE)
        return state == CHANGELOG_NULL ? FINGERPRINT_NULL : FINGERPRINT_UNKNOWN;
    if (changelog_value_int64(value, &number)) {
        fingerprint shifted = (uint64_t)number + (UINT64_C(1) << 63);

        return shifted > FINGERPRINT_NULL ? shifted : fingerprint_cells(prints, &shifted, 1);
    }
    if (changelog_value_bytes(value, &bytes, &size))
        return of_bytes(prints, bytes, size, changelog_value_is_raw(value));
    text_set_value(&prints->text, value);
    return of_bytes(prints, prints->text.text, prints->text.size, false);
}

fingerprint fingerprint_cells(const fingerprinter *prints, const fingerprint *cells, size_t count)
{
    return of_bytes(prints, (const char *)cells, count * sizeof(*cells), true);
}
