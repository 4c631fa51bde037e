/* One value of one column, as plain MessagePack. */
#ifndef CL_CELL_H
#define CL_CELL_H

#include "changelog.h"
#include "format/pack.h"

#define CL_MAX_LANES 3
#define CL_UUID_SIZE 16
#define CL_LAST_KIND CHANGELOG_KIND_INTERVAL

typedef enum cl_tag { CL_NUMBER, CL_NULL, CL_ABSENT, CL_STR, CL_BIN, CL_TAG_COUNT } cl_tag;

typedef struct cl_cell {
    union {
        int64_t number; /* the first lane */
        const uint8_t *bytes;
    };
    union {
        int32_t more[CL_MAX_LANES - 1]; /* the other lanes; 0 where the kind has none */
        uint32_t size;
    };
    uint8_t tag;
} cl_cell;

static inline cl_cell cl_number(int64_t number)
{
    return (cl_cell){.number = number, .tag = CL_NUMBER};
}

static inline cl_cell cl_string(cl_tag tag, cl_span string)
{
    return (cl_cell){.bytes = string.data, .size = (uint32_t)string.size, .tag = (uint8_t)tag};
}

static inline void cl_set_number(cl_cell *cell, int64_t first, int32_t second, int32_t third)
{
    cell->number = first;
    cell->more[0] = second;
    cell->more[1] = third;
    cell->tag = CL_NUMBER;
}

static inline void cl_set_string(cl_cell *cell, cl_tag tag, cl_span string)
{
    cell->bytes = string.data;
    cell->size = (uint32_t)string.size;
    cell->tag = (uint8_t)tag;
}

static inline bool cl_is_string(uint8_t tag)
{
    return tag >= CL_STR;
}

static inline cl_span cl_cell_span(const cl_cell *cell)
{
    return (cl_span){cell->bytes, cell->size};
}

/* The kind for a base type, by its OID. */
changelog_kind cl_kind_of_type(uint32_t type);

/* What a kind of column may hold. */
typedef struct cl_kind_rules {
    uint8_t lanes;
    bool str;
    bool bin;
    struct {
        int64_t low;
        int64_t high;
    } range[CL_MAX_LANES];
} cl_kind_rules;

const cl_kind_rules *cl_rules_of(changelog_kind kind);
/* Whether a column of this kind may hold the string under this tag. */
bool cl_string_is_valid(changelog_kind kind, uint8_t tag, cl_span string);

bool cl_cells_equal(const cl_cell *a, const cl_cell *b);
void cl_cell_write(cl_buffer *out, changelog_kind kind, const cl_cell *cell);
/* Checks the cell against its kind. A string points into the input. */
cl_cell cl_cell_read(cl_cursor *in, changelog_kind kind);

#endif
