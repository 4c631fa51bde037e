#include "format/envelope.h"

#include "format/crc32c.h"

#define EXT_8 0xC7
#define EXT_32 0xC9
#define MARKER 0x43
/* The version, the kind, the header check and the checksum: what the length counts of the header.
 */
#define COUNTED_HEADER 8

#define SIGNATURE 0xC1, 'p', 'g', 'c', 'l', 'o', 'g', 0x1A
#define ANY (-1)

static const uint8_t signature[] = {SIGNATURE};
/* Escaping acts on the signature without its last byte. */
#define STEM (sizeof(signature) - 1)

cl_span cl_signature(void)
{
    return (cl_span){signature, sizeof(signature)};
}

/* The offset of the first `length` bytes of the signature, or the size of `bytes`. */
static size_t find_signature(cl_span bytes, size_t at, size_t length)
{
    while (at + length <= bytes.size) {
        const uint8_t *found = memchr(bytes.data + at, signature[0], bytes.size - at - length + 1);

        if (!found)
            break;
        at = (size_t)(found - bytes.data);
        if (found[1] == signature[1] && memcmp(found, signature, length) == 0)
            return at;
        at++;
    }
    return bytes.size;
}

/* Copies `from`, and after each stem either adds a zero byte or drops the byte there. */
static void copy_around_stems(cl_span from, cl_buffer *to, bool adding)
{
    size_t at = 0;

    while (at < from.size) {
        size_t stem = find_signature(from, at, STEM);
        size_t end = CL_MIN(stem + STEM, from.size);

        cl_buffer_append(to, from.data + at, end - at);
        if (adding && stem < from.size)
            cl_buffer_append(to, "", 1);
        at = end + !adding;
    }
}

void cl_envelope_unescape(cl_span payload, cl_buffer *plain)
{
    plain->size = 0;
    copy_around_stems(payload, plain, false);
}

static cl_span payload_of(const cl_buffer *frame)
{
    return (cl_span){frame->data + CL_MAX_HEADER_SIZE, frame->size - CL_MAX_HEADER_SIZE};
}

static void escape(cl_buffer *frame)
{
    cl_buffer escaped = {.allocator = frame->allocator};

    cl_buffer_append(&escaped, frame->data, CL_MAX_HEADER_SIZE);
    copy_around_stems(payload_of(frame), &escaped, true);
    cl_buffer_free(frame);
    *frame = escaped;
}

static uint8_t *put_big_endian(uint8_t *at, size_t width, uint32_t number)
{
    while (width--)
        *at++ = (uint8_t)(number >> (8 * width));
    return at;
}

static uint32_t get_big_endian(const uint8_t *at, size_t width)
{
    uint32_t number = 0;

    while (width--)
        number = number << 8 | *at++;
    return number;
}

cl_span cl_envelope_seal(cl_buffer *frame, cl_frame_kind kind, unsigned flags)
{
    uint8_t *begin;
    uint8_t *at;
    size_t length;
    unsigned form;
    uint32_t crc;

    if (!frame->failed && kind != CL_FRAME_START &&
        find_signature(payload_of(frame), 0, sizeof(signature)) < payload_of(frame).size) {
        escape(frame);
        flags |= CL_FLAG_ESCAPED;
    }
    if (frame->failed)
        return (cl_span){NULL, 0};

    length = payload_of(frame).size + COUNTED_HEADER;
    form = kind == CL_FRAME_START || length > UINT16_MAX ? 2 : length > UINT8_MAX;
    at = begin = frame->data + 4 - (1U << form);
    *at++ = (uint8_t)(EXT_8 + form);
    at = put_big_endian(at, 1U << form, (uint32_t)length);
    *at++ = MARKER;
    *at++ = CL_FORMAT_VERSION;
    *at++ = (uint8_t)(kind | flags);
    crc = cl_crc32c(0, (cl_span){begin, (size_t)(at - begin)});
    at = put_big_endian(at, 2, crc);
    put_big_endian(at, 4, cl_crc32c(crc, payload_of(frame)));
    return (cl_span){begin, (size_t)(frame->data + frame->size - begin)};
}

cl_frame_kind cl_envelope_kind(cl_span frame)
{
    unsigned form = frame.size ? frame.data[0] - (unsigned)EXT_8 : 0;
    size_t at = form <= 2 ? 3 + ((size_t)1 << form) : frame.size;

    return at < frame.size ? (cl_frame_kind)(frame.data[at] & 0x0F) : CL_FRAME_FIRST_SKIPPABLE;
}

cl_envelope_verdict cl_envelope_open(cl_span input, cl_envelope *envelope)
{
    const uint8_t *bytes = input.data;
    size_t width;
    size_t checked;
    size_t length;
    uint32_t crc;

    envelope->extent = 0;
    if (bytes[0] < EXT_8 || bytes[0] > EXT_32)
        return CL_ENVELOPE_NOT_A_FRAME;
    width = (size_t)1 << (bytes[0] - EXT_8);
    checked = 1 + width + 3;
    envelope->extent = checked + 2;
    if (input.size < envelope->extent)
        return CL_ENVELOPE_SHORT;
    if (bytes[1 + width] != MARKER)
        return CL_ENVELOPE_NOT_A_FRAME;
    crc = cl_crc32c(0, (cl_span){bytes, checked});
    if (get_big_endian(bytes + checked, 2) != (crc & UINT16_MAX))
        return CL_ENVELOPE_BAD_HEADER;
    envelope->version = bytes[checked - 2];
    if (envelope->version != CL_FORMAT_VERSION)
        return CL_ENVELOPE_OTHER_VERSION;
    length = get_big_endian(bytes + 1, width);
    if (length < COUNTED_HEADER || length > CL_MAX_FRAME_LENGTH)
        return CL_ENVELOPE_BAD_HEADER;

    envelope->extent = 2 + width + length;
    if (input.size < envelope->extent)
        return CL_ENVELOPE_SHORT;
    envelope->kind = (cl_frame_kind)(bytes[checked - 1] & 0x0F);
    envelope->flags = bytes[checked - 1] & 0xF0;
    envelope->payload = (cl_span){bytes + checked + 6, length - COUNTED_HEADER};
    return get_big_endian(bytes + checked + 2, 4) == cl_crc32c(crc, envelope->payload)
               ? CL_ENVELOPE_WHOLE
               : CL_ENVELOPE_BAD_CHECKSUM;
}

static const int16_t start_pattern[] = {EXT_32,         0,   ANY,      ANY, ANY, MARKER, ANY,
                                        CL_FRAME_START, ANY, ANY,      ANY, ANY, ANY,    ANY,
                                        0xC4,           8,   SIGNATURE};

/* How many bytes at `at` could be the beginning of a START frame. */
static size_t match_start(cl_span input, size_t at)
{
    size_t most = CL_MIN(input.size - at, CL_LENGTH(start_pattern));
    size_t size = 0;

    while (size < most &&
           (start_pattern[size] == ANY || start_pattern[size] == input.data[at + size]))
        size++;
    return size;
}

cl_cut_verdict cl_envelope_find_cut(cl_span input, size_t extent, size_t *at)
{
    size_t reach = extent;
    size_t trusted = CL_MIN(extent, input.size);

    for (size_t next = CL_MAX(*at, 1); next < CL_MIN(reach, input.size); next++) {
        const uint8_t *found = memchr(input.data + next, EXT_32, CL_MIN(reach, input.size) - next);
        size_t matched;

        if (!found)
            break;
        next = (size_t)(found - input.data);
        matched = match_start(input, next);
        if (matched == CL_LENGTH(start_pattern)) {
            *at = next;
            return CL_CUT_BY_START;
        }
        /* A START that was itself cut off lets the next one begin anywhere up to its end. */
        reach = CL_MAX(reach, next + matched + 1);
    }
    if (reach <= input.size)
        return CL_CUT_NONE;
    *at = trusted - CL_MIN(trusted, CL_LENGTH(start_pattern));
    return CL_CUT_BY_END;
}
