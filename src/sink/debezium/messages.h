/* Turns a change into its messages, each with a key, a value and headers. */
#ifndef DEBEZIUM_MESSAGES_H
#define DEBEZIUM_MESSAGES_H

#include "sink/debezium/envelope.h"

#define HEADER_LSN "changelog.lsn"
#define HEADER_SEQ "changelog.seq"

enum { MOST_HEADERS = 16 };

typedef struct header_list {
    size_t count;
    const char *names[MOST_HEADERS];
    size_t ends[MOST_HEADERS]; /* in `values` */
    cl_buffer values;
} header_list;

static inline cl_span header_value(const header_list *headers, size_t index)
{
    size_t start = index > 0 ? headers->ends[index - 1] : 0;

    return (cl_span){headers->values.data + start, headers->ends[index] - start};
}

typedef enum message_kind { MESSAGE_OF_TABLE, MESSAGE_OF_DDL, MESSAGE_LOGICAL } message_kind;

/* It lives until the sender returns. */
typedef struct sink_message {
    message_kind kind;
    changelog_change change;
    void **memo; /* for the sender's use; it is set to NULL when the table's description changes */
    const cl_buffer *key;   /* empty for none */
    const cl_buffer *value; /* NULL for a tombstone */
    const header_list *headers;
} sink_message;

/* What was worked out for the description that used this slot last. */
typedef struct table_slot {
    row_writer rows;
    void *memo;
} table_slot;

/* Set the first three; the rest begins as zeros. */
typedef struct message_writer {
    const message_options *chosen;
    changelog_status (*send)(void *context, const sink_message *next, changelog_error *error);
    void *context;

    table_slot slots[251]; /* by table id; a prime, because ids rise in even steps */
    row_writer described;  /* for DDL changes */
    header_list headers;
    cl_buffer key, old_key, value, payload, rescued, header;
} message_writer;

changelog_status messages_send(message_writer *writer, changelog_change change,
                               changelog_error *error);
void messages_free(message_writer *writer);

#endif
