/* Values in PostgreSQL's binary form, which both COPY and the elements of an array take. */
#ifndef APPLY_WIRE_H
#define APPLY_WIRE_H

#include "common/program/text.h"

typedef struct wire_type {
    uint32_t id;
    uint32_t array_id;
} wire_type;

#define WIRE_OID ((wire_type){26, 1028})
#define WIRE_TID ((wire_type){27, 1010})

/* Values of CHANGELOG_KIND_OTHER travel as text. */
wire_type wire_type_of(changelog_kind kind);
/* Whether a column of this base type reads the kind's binary form as it is. */
bool wire_fits(changelog_kind kind, uint32_t type_id);

void wire_add_number(cl_buffer *out, uint64_t number, size_t size);
/* Appends a cell: a length of four bytes, which is -1 unless there is a value, and the value. */
void wire_add_cell(cl_buffer *out, changelog_kind kind, changelog_value value);

#define WIRE_LENGTH_SIZE 4

static inline bool wire_is_null(const uint8_t *cell)
{
    return cell[0] == 0xff;
}

/* With its length. */
static inline size_t wire_cell_size(const uint8_t *cell)
{
    if (wire_is_null(cell))
        return WIRE_LENGTH_SIZE;
    return WIRE_LENGTH_SIZE +
           ((size_t)cell[0] << 24 | (size_t)cell[1] << 16 | (size_t)cell[2] << 8 | cell[3]);
}

/* The value of a cell of an integer kind. */
int64_t wire_integer(const uint8_t *cell);

#endif
