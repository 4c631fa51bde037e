/* The messages of pgoutput's protocol version 1, with values as text. It needs no server. */
#ifndef PGOUTPUT_PROTOCOL_H
#define PGOUTPUT_PROTOCOL_H

#include "common/error.h"
#include "format/description.h"

typedef enum wire_kind {
    WIRE_BEGIN = 'B',
    WIRE_COMMIT = 'C',
    WIRE_ORIGIN = 'O',
    WIRE_TYPE = 'Y',
    WIRE_RELATION = 'R',
    WIRE_INSERT = 'I',
    WIRE_UPDATE = 'U',
    WIRE_DELETE = 'D',
    WIRE_TRUNCATE = 'T',
    WIRE_MESSAGE = 'M'
} wire_kind;

typedef struct wire_column {
    const char *name;
    uint32_t type;
    int32_t modifier;
    bool is_key;
} wire_column;

/* A cell is CL_NULL, CL_STR with the text as it was sent, or CL_ABSENT if an update kept it. */
typedef struct wire_row {
    bool is_sent;
    size_t count;
    cl_cell cells[CL_MAX_COLUMNS];
} wire_row;

/* Each kind sets some of the fields. Strings point into the input. */
typedef struct wire_message {
    wire_kind kind;
    uint32_t xid;
    /* Where a begin's commit record starts, where a commit or a message ends, or an origin's. */
    uint64_t lsn;
    int64_t time;
    /* A relation or a type. Rows have only its id, and origins and messages only a name. */
    cl_relation subject;
    changelog_identity identity;
    size_t count;   /* of a relation's columns, or of a truncate's tables */
    unsigned flags; /* of a truncate, as in a frame; of a message, whether it is transactional */
    cl_span content;
    wire_column columns[CL_MAX_COLUMNS];
    wire_row old;
    wire_row new;
} wire_message;

changelog_status wire_read(cl_span bytes, wire_message *message, changelog_error *error);
uint32_t wire_truncated_table(const wire_message *message, size_t index);

/* The error for whatever pgoutput cannot have sent. */
#define wire_fail(error, format, ...)                                                              \
    cl_fail(error, CL_ERROR_REFUSED, "Nothing of that transaction is in the log or confirmed.",    \
            "the server sent a damaged pgoutput message: " format, ##__VA_ARGS__)

#endif
