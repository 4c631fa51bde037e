#include "capture/pgoutput/protocol.h"

#include <endian.h>

/* After a fault it is empty, and gives zeros. */
typedef struct wire {
    cl_span rest;
    const char *fault;
} wire;

static void set_fault(wire *in, const char *fault)
{
    in->rest.size = 0;
    if (in->fault == NULL)
        in->fault = fault;
}

static inline cl_span take_bytes(wire *in, size_t size)
{
    cl_span taken = {in->rest.data, size};

    if (size > in->rest.size) {
        set_fault(in, "it ends too soon");
        return (cl_span){in->rest.data, 0};
    }
    in->rest.data += size;
    in->rest.size -= size;
    return taken;
}

static inline uint64_t take_number(wire *in, size_t size)
{
    cl_span bytes = take_bytes(in, size);
    uint64_t number = 0;

    if (bytes.size == size)
        memcpy(&number, bytes.data, size);
    return be64toh(number) >> (64 - 8 * size);
}

static const char *take_string(wire *in)
{
    size_t size = strnlen((const char *)in->rest.data, in->rest.size);
    cl_span taken = take_bytes(in, size + 1);

    return taken.size > 0 ? (const char *)taken.data : "";
}

static size_t take_column_count(wire *in)
{
    size_t count = take_number(in, 2);

    if (count < CL_MAX_COLUMNS)
        return count;
    set_fault(in, "it has too many columns");
    return 0;
}

static void take_row(wire *in, wire_row *row)
{
    row->is_sent = true;
    row->count = take_column_count(in);
    for (cl_cell *cell = row->cells; cell < row->cells + row->count; cell++) {
        uint64_t form = take_number(in, 1);

        if (form == 't')
            cl_set_string(cell, CL_STR, take_bytes(in, take_number(in, 4)));
        else if (form == 'n' || form == 'u')
            cell->tag = form == 'n' ? CL_NULL : CL_ABSENT;
        else
            set_fault(in, "a value has an unknown form");
    }
}

static void take_change(wire *in, wire_message *message)
{
    message->subject.id = (uint32_t)take_number(in, 4);
    message->old.is_sent = message->new.is_sent = false;

    uint64_t side = take_number(in, 1);
    if (message->kind != WIRE_INSERT && (side == 'K' || side == 'O')) {
        take_row(in, &message->old);
        if (message->kind == WIRE_DELETE)
            return;
        side = take_number(in, 1);
    }
    if (side == 'N' && message->kind != WIRE_DELETE)
        take_row(in, &message->new);
    else
        set_fault(in, "it lacks a row");
}

static void take_subject(wire *in, cl_relation *subject)
{
    subject->id = (uint32_t)take_number(in, 4);
    subject->schema = take_string(in);
    subject->name = take_string(in);
    if (*subject->schema == '\0')
        subject->schema = "pg_catalog";
}

static void take_relation(wire *in, wire_message *message)
{
    take_subject(in, &message->subject);
    message->identity = (changelog_identity)take_number(in, 1);
    if (message->identity == 0 || strchr("dnfi", (int)message->identity) == NULL)
        set_fault(in, "a replica identity is unknown");
    message->count = take_column_count(in);
    for (wire_column *each = message->columns; each < message->columns + message->count; each++) {
        each->is_key = take_number(in, 1) & 1;
        each->name = take_string(in);
        each->type = (uint32_t)take_number(in, 4);
        each->modifier = (int32_t)take_number(in, 4);
    }
}

static void take_fields(wire *in, wire_message *message)
{
    switch (message->kind) {
    case WIRE_BEGIN:
        message->lsn = take_number(in, 8);
        message->time = (int64_t)take_number(in, 8);
        message->xid = (uint32_t)take_number(in, 4);
        break;
    case WIRE_COMMIT:
        take_bytes(in, 1 + 8); /* flags that are not used, and what the begin has told */
        message->lsn = take_number(in, 8);
        message->time = (int64_t)take_number(in, 8);
        break;
    case WIRE_ORIGIN:
        message->lsn = take_number(in, 8);
        message->subject.name = take_string(in);
        break;
    case WIRE_TYPE:
        take_subject(in, &message->subject);
        break;
    case WIRE_RELATION:
        take_relation(in, message);
        break;
    case WIRE_INSERT:
    case WIRE_UPDATE:
    case WIRE_DELETE:
        take_change(in, message);
        break;
    case WIRE_TRUNCATE:
        message->count = take_number(in, 4);
        message->flags =
            take_number(in, 1) & (CHANGELOG_TRUNCATE_CASCADE | CHANGELOG_TRUNCATE_RESTART_IDENTITY);
        message->content = take_bytes(in, 4 * CL_MIN(message->count, SIZE_MAX / 4));
        break;
    case WIRE_MESSAGE:
        message->flags = take_number(in, 1) & 1;
        message->lsn = take_number(in, 8);
        message->subject.name = take_string(in);
        message->content = take_bytes(in, take_number(in, 4));
        break;
    default:
        set_fault(in, "its kind is unknown");
    }
}

changelog_status wire_read(cl_span bytes, wire_message *message, changelog_error *error)
{
    wire in = {bytes, NULL};

    message->kind = (wire_kind)take_number(&in, 1);
    take_fields(&in, message);
    if (in.rest.size > 0)
        set_fault(&in, "it is too long");
    if (in.fault == NULL)
        return CHANGELOG_OK;
    return wire_fail(error, "%s (kind 0x%02X, %zu bytes)", in.fault, message->kind, bytes.size);
}

uint32_t wire_truncated_table(const wire_message *message, size_t index)
{
    return (uint32_t)take_number(&(wire){{message->content.data + 4 * index, 4}, NULL}, 4);
}
