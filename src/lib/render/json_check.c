/* Any role can write a transaction's context, so it is checked before it is embedded as JSON. */
#include "lib/render/json.h"

#include "common/utf8.h"

#define MOST_DEPTH 256

/* Copies the tokens of `at` to `out`, without the white space between them. */
typedef struct checker {
    const char *at;
    cl_text *out;
} checker;

static void skip_spaces(checker *in)
{
    in->at += strspn(in->at, " \t\r\n");
}

static bool copy(checker *in, size_t size)
{
    cl_put_bytes(in->out, in->at, size);
    in->at += size;
    return size > 0;
}

static bool take(checker *in, const char *one_of)
{
    return *in->at && strchr(one_of, *in->at) && copy(in, 1);
}

static bool take_mark(checker *in, const char *one_of)
{
    skip_spaces(in);
    return take(in, one_of);
}

static bool take_word(checker *in, const char *word)
{
    return strncmp(in->at, word, strlen(word)) == 0 && copy(in, strlen(word));
}

static bool take_digits(checker *in)
{
    return copy(in, strspn(in->at, "0123456789"));
}

static bool take_number(checker *in)
{
    take(in, "-");
    if ((!take(in, "0") && !take_digits(in)) || (take(in, ".") && !take_digits(in)))
        return false;
    if (!take(in, "eE"))
        return true;
    take(in, "+-");
    return take_digits(in);
}

static bool take_character(checker *in)
{
    if (!take(in, "\\"))
        return (uint8_t)*in->at >= 0x20 && copy(in, 1);
    if (take(in, "u"))
        return strspn(in->at, "0123456789abcdefABCDEF") >= 4 && copy(in, 4);
    return take(in, "\"\\/bfnrt");
}

static bool take_string(checker *in)
{
    if (!take_mark(in, "\""))
        return false;
    while (!take(in, "\""))
        if (!take_character(in))
            return false;
    return true;
}

static bool take_scalar(checker *in)
{
    skip_spaces(in);
    if (*in->at == '"')
        return take_string(in);
    return take_word(in, "true") || take_word(in, "false") || take_word(in, "null") ||
           take_number(in);
}

static bool take_document(checker *in)
{
    bool in_object[MOST_DEPTH];
    size_t depth = 0;

    for (;;) {
        if (depth && in_object[depth - 1] && !(take_string(in) && take_mark(in, ":")))
            return false;
        if (take_mark(in, "[{")) {
            bool object = in->at[-1] == '{';

            if (!take_mark(in, object ? "}" : "]")) {
                if (depth == MOST_DEPTH)
                    return false;
                in_object[depth++] = object;
                continue;
            }
        } else if (!take_scalar(in)) {
            return false;
        }
        while (depth && take_mark(in, in_object[depth - 1] ? "}" : "]"))
            depth--;
        if (depth == 0) {
            skip_spaces(in);
            return *in->at == '\0';
        }
        if (!take_mark(in, ","))
            return false;
    }
}

static void put_document(cl_text *out, const void *text)
{
    take_document(&(checker){text, out});
}

const char *cl_json_sanitize(const char *text, cl_arena *arena)
{
    char unused;
    cl_text nowhere = {&unused, 0, 0};
    bool valid = take_document(&(checker){text, &nowhere}) && cl_is_utf8(cl_span_of(text));

    return (const char *)cl_render(arena, valid ? put_document : cl_put_json_name, text).data;
}
