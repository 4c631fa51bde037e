/*
 * MessagePack in both directions. Writing is msgpack-c's packer. Reading is a cursor of our own,
 * because msgpack-c's unpacker allocates whatever a count in the input asks for.
 */
#ifndef CL_PACK_H
#define CL_PACK_H

#include "common/memory.h"

void cl_pack_nil(cl_buffer *out);
void cl_pack_bool(cl_buffer *out, bool value);
void cl_pack_int(cl_buffer *out, int64_t value);
void cl_pack_uint(cl_buffer *out, uint64_t value);
/* Always nine bytes, so that another value can take its place. */
void cl_pack_wide_uint(cl_buffer *out, uint64_t value);
void cl_pack_float_bits(cl_buffer *out, uint32_t bits);
void cl_pack_double_bits(cl_buffer *out, uint64_t bits);
void cl_pack_array(cl_buffer *out, size_t count);
void cl_pack_map(cl_buffer *out, size_t count);
void cl_pack_str(cl_buffer *out, cl_span text);
void cl_pack_bin(cl_buffer *out, cl_span bytes);
/* Writes a bin of `size` bytes for the caller to fill in; NULL when out of memory. */
uint8_t *cl_pack_bin_space(cl_buffer *out, size_t size);
/* A str if the text is UTF-8, and otherwise a bin. */
void cl_pack_name(cl_buffer *out, const char *name);

typedef enum cl_token {
    CL_TOKEN_NONE, /* the end, or a byte that MessagePack never uses */
    CL_TOKEN_NIL,
    CL_TOKEN_BOOL,
    CL_TOKEN_INT,
    CL_TOKEN_FLOAT,
    CL_TOKEN_DOUBLE,
    CL_TOKEN_STR,
    CL_TOKEN_BIN,
    CL_TOKEN_ARRAY,
    CL_TOKEN_MAP,
    CL_TOKEN_EXT
} cl_token;

typedef enum cl_fault {
    CL_FAULT_NONE,
    CL_FAULT_MALFORMED,
    CL_FAULT_TOO_NEW,
    CL_FAULT_MEMORY
} cl_fault;

/* The first fault sticks and ends the input, so later reads give zeros and callers check once. */
typedef struct cl_cursor {
    const uint8_t *at;
    const uint8_t *end;
    cl_fault fault;
    const char *problem; /* a static phrase */
} cl_cursor;

static inline cl_cursor cl_cursor_over(cl_span bytes)
{
    return (cl_cursor){bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data, 0, NULL};
}

/* These return false, for the caller to pass on. */
bool cl_malformed(cl_cursor *in, const char *problem);
bool cl_too_new(cl_cursor *in, const char *problem);
bool cl_out_of_memory(cl_cursor *in);
/* Takes over the fault of a cursor on a part of the input; returns whether there is none. */
bool cl_inherit_fault(cl_cursor *in, const cl_cursor *part);
/* An allocation whose failure is a fault of the cursor. */
void *cl_cursor_alloc(cl_cursor *in, cl_arena *arena, size_t size);

cl_token cl_peek(const cl_cursor *in);
/* Consumes a nil if one is next. */
bool cl_read_nil(cl_cursor *in);
bool cl_read_bool(cl_cursor *in);
int64_t cl_read_int(cl_cursor *in);
uint64_t cl_read_uint(cl_cursor *in, uint64_t most);
/* The bits of a float 32 or float 64, whichever `token` says. */
uint64_t cl_read_float_bits(cl_cursor *in, cl_token token);
/* The count is at least `least`, and no more than the remaining bytes could hold. */
size_t cl_read_array(cl_cursor *in, size_t least);
size_t cl_read_map(cl_cursor *in);
/* A str or a bin. */
cl_span cl_read_bytes(cl_cursor *in);
/* A NUL-terminated copy; "" after a fault. */
const char *cl_read_name(cl_cursor *in, cl_arena *arena);
/* Passes over `count` values and returns their bytes. */
cl_span cl_skip(cl_cursor *in, size_t count);

#endif
