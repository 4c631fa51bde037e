/* A frame's payload: the head, and the body with its compression. */
#ifndef CL_FRAME_H
#define CL_FRAME_H

#include "format/envelope.h"
#include "format/pack.h"

#define CL_MAX_BODY_SIZE ((size_t)1 << 26)
/* No LZ4 block expands by more than this factor. */
#define CL_MAX_EXPANSION 255
/* In `count` of a ROLLBACK: the whole transaction is discarded. */
#define CL_KEEP_NOTHING UINT64_MAX

/* Each kind of frame uses some of the fields. Strings are NULL when absent. */
typedef struct cl_head {
    cl_frame_kind kind;
    uint32_t xid;
    uint64_t count; /* `earlier`, `count`, `kept` or `index` */
    uint64_t lsn;
    bool has_time;
    int64_t time;
    bool has_origin;
    const char *origin;
    uint64_t origin_lsn;
    const char *gid;
    const char *context;
    const struct cl_head *commits; /* of a BLOCK */
    size_t commit_count;
} cl_head;

static inline bool cl_head_has_extras(const cl_head *head)
{
    return head->has_origin || head->gid || head->context;
}

void cl_extras_write(cl_buffer *out, const cl_head *head);
void cl_extras_read(cl_cursor *in, cl_arena *arena, cl_head *head);

/* A body as stored. */
typedef struct cl_body {
    cl_span bytes;
    size_t plain_size; /* differs from the size of `bytes` only when compressed */
    bool compressed;
} cl_body;

/* Makes an empty buffer's `data` what cl_frame_write needs for compressing. */
bool cl_compressor_init(cl_buffer *compressor);

/* Replaces the contents of `out` and returns the frame in it. Without a compressor it is plain. */
cl_span cl_frame_write(cl_buffer *out, const cl_head *head, unsigned flags, cl_span body,
                       void *compressor);

/* Splits a payload, already unescaped. The head's strings go into `arena`. */
bool cl_frame_read(cl_cursor *in, const cl_envelope *envelope, cl_arena *arena, cl_head *head,
                   cl_body *body);

/* Writes `plain_size` bytes; false if the block is malformed. */
bool cl_body_expand(const cl_body *body, uint8_t *plain);

#endif
