/* From a Datum to a cell. */
#ifndef PG_CHANGELOG_VALUE_H
#define PG_CHANGELOG_VALUE_H

#include "plugin/settings.h"

#include "format/cell.h"

#include "fmgr.h"

/* How the values of one column are read; chosen once, when its table is described. */
typedef struct ValueType {
    changelog_kind kind;
    int16 length;
    bool by_value;
    Settings settings; /* this and the rest are for CHANGELOG_KIND_OTHER */
    FmgrInfo *output;
    const char *column; /* with its table, for warnings */
} ValueType;

/* What the type needs later goes into `memory`. */
void value_type_init(ValueType *type, Oid base_type, Relation table, const char *column,
                     MemoryContext memory);

/* Whether only a pointer to the value is at hand. It must not be followed: the data may be gone. */
static inline bool value_is_on_disk(const ValueType *type, Datum value)
{
    return type->length == -1 && VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value));
}

/* Compares the uncompressed bytes. */
bool values_are_equal(const ValueType *type, Datum a, Datum b);

void value_to_cell_slowly(const ValueType *type, Datum value, Settings *pinned, cl_cell *cell);

/*
 * The cell may point into the value, or into the current memory context. It is filled in place,
 * because copying a struct that was just written field by field stalls the processor.
 */
static inline void value_to_cell(const ValueType *type, Datum value, Settings *pinned,
                                 cl_cell *cell)
{
    switch (type->kind) {
    case CHANGELOG_KIND_INT32:
    case CHANGELOG_KIND_DATE:
        cl_set_number(cell, DatumGetInt32(value), 0, 0);
        break;
    case CHANGELOG_KIND_INT64:
    case CHANGELOG_KIND_FLOAT64:
    case CHANGELOG_KIND_TIME:
    case CHANGELOG_KIND_TIMESTAMP:
    case CHANGELOG_KIND_TIMESTAMPTZ:
        cl_set_number(cell, DatumGetInt64(value), 0, 0);
        break;
    default:
        value_to_cell_slowly(type, value, pinned, cell);
    }
}

#endif
