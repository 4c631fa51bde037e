#include "format/pack.h"

#include "common/utf8.h"

#include <msgpack.h>

static inline int append(void *buffer, const char *bytes, size_t size)
{
    cl_buffer_append(buffer, bytes, size);
    return 0;
}

/* A packer that the compiler can see through, so that the callback is inlined. */
#define PACKER(out) (&(msgpack_packer){(out), append})

void cl_pack_nil(cl_buffer *out)
{
    msgpack_pack_nil(PACKER(out));
}

void cl_pack_bool(cl_buffer *out, bool value)
{
    if (value)
        msgpack_pack_true(PACKER(out));
    else
        msgpack_pack_false(PACKER(out));
}

void cl_pack_int(cl_buffer *out, int64_t value)
{
    msgpack_pack_int64(PACKER(out), value);
}

void cl_pack_uint(cl_buffer *out, uint64_t value)
{
    msgpack_pack_uint64(PACKER(out), value);
}

void cl_pack_wide_uint(cl_buffer *out, uint64_t value)
{
    msgpack_pack_fix_uint64(PACKER(out), value);
}

/* Floats go as integers under a float's tag: passing through a register can alter a NaN. */
void cl_pack_float_bits(cl_buffer *out, uint32_t bits)
{
    size_t at = out->size;

    msgpack_pack_fix_uint32(PACKER(out), bits);
    if (!out->failed)
        out->data[at] = 0xCA;
}

void cl_pack_double_bits(cl_buffer *out, uint64_t bits)
{
    size_t at = out->size;

    msgpack_pack_fix_uint64(PACKER(out), bits);
    if (!out->failed)
        out->data[at] = 0xCB;
}

void cl_pack_array(cl_buffer *out, size_t count)
{
    msgpack_pack_array(PACKER(out), count);
}

void cl_pack_map(cl_buffer *out, size_t count)
{
    msgpack_pack_map(PACKER(out), count);
}

void cl_pack_str(cl_buffer *out, cl_span text)
{
    msgpack_pack_str(PACKER(out), text.size);
    cl_buffer_append(out, text.data, text.size);
}

void cl_pack_bin(cl_buffer *out, cl_span bytes)
{
    msgpack_pack_bin(PACKER(out), bytes.size);
    cl_buffer_append(out, bytes.data, bytes.size);
}

uint8_t *cl_pack_bin_space(cl_buffer *out, size_t size)
{
    uint8_t *space;

    msgpack_pack_bin(PACKER(out), size);
    space = cl_buffer_reserve(out, size);
    if (space)
        out->size += size;
    return space;
}

void cl_pack_name(cl_buffer *out, const char *name)
{
    cl_span text = cl_span_of(name);

    if (cl_is_utf8(text))
        cl_pack_str(out, text);
    else
        cl_pack_bin(out, text);
}

static bool fault(cl_cursor *in, cl_fault kind, const char *problem)
{
    if (!in->fault) {
        in->fault = kind;
        in->problem = problem;
    }
    in->at = in->end;
    return false;
}

bool cl_malformed(cl_cursor *in, const char *problem)
{
    return fault(in, CL_FAULT_MALFORMED, problem);
}

bool cl_too_new(cl_cursor *in, const char *problem)
{
    return fault(in, CL_FAULT_TOO_NEW, problem);
}

bool cl_out_of_memory(cl_cursor *in)
{
    return fault(in, CL_FAULT_MEMORY, "out of memory");
}

bool cl_inherit_fault(cl_cursor *in, const cl_cursor *part)
{
    return part->fault ? fault(in, part->fault, part->problem) : !in->fault;
}

void *cl_cursor_alloc(cl_cursor *in, cl_arena *arena, size_t size)
{
    void *block = in->fault ? NULL : cl_arena_alloc(arena, size);

    if (!block)
        cl_out_of_memory(in);
    return block;
}

/* For the first bytes C0 to DF: the token, and how many bytes its number or length takes. */
static const struct {
    uint8_t token;
    uint8_t width;
} forms[32] = {{CL_TOKEN_NIL, 0},   {CL_TOKEN_NONE, 0},  {CL_TOKEN_BOOL, 0},  {CL_TOKEN_BOOL, 0},
               {CL_TOKEN_BIN, 1},   {CL_TOKEN_BIN, 2},   {CL_TOKEN_BIN, 4},   {CL_TOKEN_EXT, 1},
               {CL_TOKEN_EXT, 2},   {CL_TOKEN_EXT, 4},   {CL_TOKEN_FLOAT, 4}, {CL_TOKEN_DOUBLE, 8},
               {CL_TOKEN_INT, 1},   {CL_TOKEN_INT, 2},   {CL_TOKEN_INT, 4},   {CL_TOKEN_INT, 8},
               {CL_TOKEN_INT, 1},   {CL_TOKEN_INT, 2},   {CL_TOKEN_INT, 4},   {CL_TOKEN_INT, 8},
               {CL_TOKEN_EXT, 0},   {CL_TOKEN_EXT, 0},   {CL_TOKEN_EXT, 0},   {CL_TOKEN_EXT, 0},
               {CL_TOKEN_EXT, 0},   {CL_TOKEN_STR, 1},   {CL_TOKEN_STR, 2},   {CL_TOKEN_STR, 4},
               {CL_TOKEN_ARRAY, 2}, {CL_TOKEN_ARRAY, 4}, {CL_TOKEN_MAP, 2},   {CL_TOKEN_MAP, 4}};

cl_token cl_peek(const cl_cursor *in)
{
    uint8_t first;

    if (in->at == in->end)
        return CL_TOKEN_NONE;
    first = *in->at;
    if (first < 0x80 || first >= 0xE0)
        return CL_TOKEN_INT;
    if (first < 0xC0)
        return first < 0x90 ? CL_TOKEN_MAP : first < 0xA0 ? CL_TOKEN_ARRAY : CL_TOKEN_STR;
    return (cl_token)forms[first - 0xC0].token;
}

static size_t remaining(const cl_cursor *in)
{
    return (size_t)(in->end - in->at);
}

/* Consumes the header of a `token`, and returns the number, count or length in it. */
static uint64_t read_header(cl_cursor *in, cl_token token)
{
    uint8_t first;
    size_t width;
    uint64_t number = 0;

    if (token == CL_TOKEN_NONE || cl_peek(in) != token)
        return cl_malformed(in, "a value is missing or of the wrong type");
    first = *in->at++;
    if (first < 0x80 || first >= 0xE0)
        return (uint64_t)(int64_t)(int8_t)first;
    if (first < 0xC0)
        return first & (first < 0xA0 ? 0x0F : 0x1F);
    width = forms[first - 0xC0].width;
    if (width == 0)
        return token == CL_TOKEN_EXT ? 1U << (first - 0xD4) : first & 1U;
    if (remaining(in) < width)
        return cl_malformed(in, "a value is cut short");
    if (first >= 0xD0 && first <= 0xD3 && (*in->at & 0x80))
        number = UINT64_MAX;
    while (width--)
        number = number << 8 | *in->at++;
    return number;
}

static cl_span take(cl_cursor *in, uint64_t size)
{
    cl_span bytes = {in->at, 0};

    if (size > remaining(in)) {
        cl_malformed(in, "a value is cut short");
    } else if (size) {
        bytes.size = (size_t)size;
        in->at += size;
    }
    return bytes;
}

bool cl_read_nil(cl_cursor *in)
{
    if (cl_peek(in) != CL_TOKEN_NIL)
        return false;
    in->at++;
    return true;
}

bool cl_read_bool(cl_cursor *in)
{
    return read_header(in, CL_TOKEN_BOOL);
}

int64_t cl_read_int(cl_cursor *in)
{
    bool is_uint64 = in->at != in->end && *in->at == 0xCF;
    uint64_t number = read_header(in, CL_TOKEN_INT);

    if (is_uint64 && number > INT64_MAX)
        return cl_malformed(in, "a number is out of range");
    return (int64_t)number;
}

uint64_t cl_read_uint(cl_cursor *in, uint64_t most)
{
    bool is_uint64 = in->at != in->end && *in->at == 0xCF;
    uint64_t number = read_header(in, CL_TOKEN_INT);

    if (number > most || (!is_uint64 && number > INT64_MAX))
        return cl_malformed(in, "a number is out of range");
    return number;
}

uint64_t cl_read_float_bits(cl_cursor *in, cl_token token)
{
    return read_header(in, token);
}

size_t cl_read_array(cl_cursor *in, size_t least)
{
    uint64_t count = read_header(in, CL_TOKEN_ARRAY);

    if (count < least || count > remaining(in))
        return cl_malformed(in, "an array has the wrong length");
    return (size_t)count;
}

size_t cl_read_map(cl_cursor *in)
{
    uint64_t count = read_header(in, CL_TOKEN_MAP);

    if (count > remaining(in) / 2)
        return cl_malformed(in, "a map has the wrong length");
    return (size_t)count;
}

cl_span cl_read_bytes(cl_cursor *in)
{
    return take(in, read_header(in, cl_peek(in) == CL_TOKEN_BIN ? CL_TOKEN_BIN : CL_TOKEN_STR));
}

const char *cl_read_name(cl_cursor *in, cl_arena *arena)
{
    cl_span name = cl_read_bytes(in);
    char *copy = cl_cursor_alloc(in, arena, name.size + 1);

    if (!copy || name.size == 0)
        return "";
    if (memchr(name.data, 0, name.size))
        cl_malformed(in, "a name holds a zero byte");
    memcpy(copy, name.data, name.size);
    copy[name.size] = '\0';
    return copy;
}

cl_span cl_skip(cl_cursor *in, size_t count)
{
    const uint8_t *begin = in->at;

    for (uint64_t pending = count; pending && !in->fault; pending--) {
        cl_token token = cl_peek(in);
        uint64_t number = read_header(in, token);

        if (token == CL_TOKEN_STR || token == CL_TOKEN_BIN || token == CL_TOKEN_EXT)
            take(in, number + (token == CL_TOKEN_EXT));
        else if (token == CL_TOKEN_ARRAY || token == CL_TOKEN_MAP)
            pending += number * (token == CL_TOKEN_MAP ? 2 : 1);
        if (pending - 1 > remaining(in))
            cl_malformed(in, "a value is cut short");
    }
    return (cl_span){begin, (size_t)(in->at - begin)};
}
