#include "lib/log/pairs.h"

#include <stdlib.h>

void cl_pairs_free(cl_pairs *pairs)
{
    for (size_t i = 0; i < 2 * pairs->count; i++)
        free(pairs->texts[i]);
    free(pairs->texts);
    *pairs = (cl_pairs){0};
}

static char **find(const cl_pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->texts[2 * i], name) == 0)
            return &pairs->texts[2 * i];
    return NULL;
}

const char *cl_pairs_get(const cl_pairs *pairs, const char *name)
{
    char **pair = find(pairs, name);

    return pair ? pair[1] : NULL;
}

bool cl_pairs_hold(const cl_pairs *pairs, const char *name, const char *value)
{
    const char *held = cl_pairs_get(pairs, name);

    return held && value ? strcmp(held, value) == 0 : held == value;
}

/* Returns the new pair, which has no value yet. */
static char **add_name(cl_pairs *pairs, const char *name)
{
    char **texts = realloc(pairs->texts, (2 * pairs->count + 3) * sizeof(char *));
    char **pair;

    if (!texts)
        return NULL;
    pairs->texts = texts;
    pair = &texts[2 * pairs->count];
    pair[0] = strdup(name);
    pair[1] = pair[2] = NULL;
    if (!pair[0])
        return NULL;
    pairs->count++;
    return pair;
}

static void remove_pair(cl_pairs *pairs, char **pair)
{
    free(pair[0]);
    free(pair[1]);
    memmove(pair, pair + 2, (size_t)(&pairs->texts[2 * pairs->count] - pair - 1) * sizeof(char *));
    pairs->count--;
}

bool cl_pairs_set(cl_pairs *pairs, const char *name, const char *value)
{
    char **pair = find(pairs, name);
    char *copy;

    if (!value) {
        if (pair)
            remove_pair(pairs, pair);
        return true;
    }
    copy = strdup(value);
    if (!copy || (!pair && !(pair = add_name(pairs, name)))) {
        free(copy);
        return false;
    }
    free(pair[1]);
    pair[1] = copy;
    return true;
}

void cl_pairs_write(cl_buffer *out, const cl_pairs *pairs)
{
    cl_pack_map(out, pairs->count);
    for (size_t i = 0; i < 2 * pairs->count; i++)
        cl_pack_name(out, pairs->texts[i]);
}

void cl_pairs_read(cl_cursor *in, cl_arena *scratch, cl_pairs *pairs)
{
    for (size_t left = cl_read_map(in); left && !in->fault; left--) {
        const char *name = cl_read_name(in, scratch);
        const char *value = cl_read_name(in, scratch);

        if (!in->fault && !cl_pairs_set(pairs, name, value))
            cl_out_of_memory(in);
    }
}
