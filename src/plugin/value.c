#include "plugin/value.h"

#include "plugin/encoding.h"
#include "plugin/numeric.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/uuid.h"

void value_type_init(ValueType *type, Oid base_type, Relation table, const char *column,
                     MemoryContext memory)
{
    Oid output;
    bool is_varlena;

    *type = (ValueType){.kind = cl_kind_of_type(base_type)};
    get_typlenbyval(base_type, &type->length, &type->by_value);
    if (type->kind != CHANGELOG_KIND_OTHER)
        return;
    getTypeOutputInfo(base_type, &output, &is_varlena);
    type->output = MemoryContextAlloc(memory, sizeof(FmgrInfo));
    fmgr_info_cxt(output, type->output, memory);
    type->settings = settings_of_type(base_type);
    type->column = MemoryContextStrdup(
        memory, quote_qualified_identifier(RelationGetRelationName(table), column));
}

/* A new out-of-line value arrives as a pointer to its reassembled form. */
static inline struct varlena *in_memory(Datum value)
{
    struct varlena *stored = (struct varlena *)DatumGetPointer(value);
    struct varatt_indirect indirect;

    if (!VARATT_IS_EXTERNAL_INDIRECT(stored))
        return stored;
    VARATT_EXTERNAL_GET_POINTER(indirect, stored);
    return indirect.pointer;
}

static inline bool is_plain(struct varlena *stored)
{
    return !VARATT_IS_COMPRESSED(stored) && !VARATT_IS_EXTERNAL(stored);
}

static inline cl_span bytes_of(Datum value)
{
    struct varlena *stored = in_memory(value);

    if (!is_plain(stored))
        stored = detoast_attr(stored);
    return (cl_span){(const uint8_t *)VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored)};
}

static bool varlenas_are_equal(struct varlena *a, struct varlena *b)
{
    cl_span left;
    cl_span right;

    if (VARSIZE_ANY(a) == VARSIZE_ANY(b) && memcmp(a, b, VARSIZE_ANY(a)) == 0)
        return true;
    if (toast_raw_datum_size(PointerGetDatum(a)) != toast_raw_datum_size(PointerGetDatum(b)))
        return false;
    left = bytes_of(PointerGetDatum(a));
    right = bytes_of(PointerGetDatum(b));
    return memcmp(left.data, right.data, left.size) == 0;
}

bool values_are_equal(const ValueType *type, Datum a, Datum b)
{
    if (type->by_value || a == b)
        return a == b;
    if (type->length == -1)
        return varlenas_are_equal(in_memory(a), in_memory(b));
    if (type->length == -2)
        return strcmp(DatumGetCString(a), DatumGetCString(b)) == 0;
    return memcmp(DatumGetPointer(a), DatumGetPointer(b), type->length) == 0;
}

/* A cancel, a concurrent abort, a shortage or a failing disk says nothing about the value. */
static bool is_passing_error(int code)
{
    switch (ERRCODE_TO_CATEGORY(code)) {
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_INSUFFICIENT_RESOURCES:
    case ERRCODE_SYSTEM_ERROR:
        return true;
    default:
        return code == ERRCODE_LOCK_NOT_AVAILABLE;
    }
}

/*
 * An output function can fail on a value that was stored without complaint: its text may exceed
 * 1 GB, or be nested too deep. That error would come back on every retry and block the slot, so it
 * is returned in `failure` instead.
 */
static const char *try_output(FmgrInfo *output, Datum value, ErrorData **failure)
{
    MemoryContext memory = CurrentMemoryContext;
    const char *volatile text = NULL;

    PG_TRY();
    {
        text = OutputFunctionCall(output, value);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        *failure = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    return text;
}

/* The same, and it releases the locks, pins and references that a failure leaves behind. */
static const char *try_output_apart(FmgrInfo *output, Datum value, ErrorData **failure)
{
    ResourceOwner caller = CurrentResourceOwner;
    ResourceOwner own = ResourceOwnerCreate(caller, "pg_changelog output");
    const char *text;

    CurrentResourceOwner = own;
    text = try_output(output, value, failure);
    CurrentResourceOwner = caller;
    ResourceOwnerRelease(own, RESOURCE_RELEASE_BEFORE_LOCKS, !*failure, false);
    ResourceOwnerRelease(own, RESOURCE_RELEASE_LOCKS, !*failure, false);
    ResourceOwnerRelease(own, RESOURCE_RELEASE_AFTER_LOCKS, !*failure, false);
    ResourceOwnerDelete(own);
    return text;
}

static void text_form(const ValueType *type, Datum value, Settings *pinned, cl_cell *cell)
{
    ErrorData *failure = NULL;
    const char *text;

    if (type->settings & ~*pinned)
        settings_pin(type->settings, pinned);
    /* Not every output function copes with compressed values and short headers. */
    if (type->length == -1)
        value = PointerGetDatum(pg_detoast_datum(in_memory(value)));
    /* The types whose needs are known are built in, and hold nothing while they print. */
    if (type->settings == all_settings)
        text = try_output_apart(type->output, value, &failure);
    else
        text = try_output(type->output, value, &failure);
    if (!failure) {
        text_to_cell(cl_span_of(text), cell);
        return;
    }
    if (is_passing_error(failure->sqlerrcode))
        ReThrowError(failure);
    ereport(WARNING, errcode(failure->sqlerrcode),
            errmsg("pg_changelog sends a value of %s as unknown, because it has no text form: %s",
                   type->column, failure->message));
    cell->tag = CL_ABSENT;
}

static void interval_to_cell(const Interval *interval, cl_cell *cell)
{
    if (interval_is_infinite(interval))
        cl_set_string(cell, CL_STR, cl_span_of(interval->month > 0 ? "infinity" : "-infinity"));
    else
        cl_set_number(cell, interval->time, interval->day, interval->month);
}

static void numeric_to_cell(cl_span stored, cl_cell *cell)
{
    bytea *aligned;

    if (numeric_to_lanes(stored, cell))
        return;
    aligned = palloc(VARHDRSZ + stored.size);
    SET_VARSIZE(aligned, VARHDRSZ + stored.size);
    memcpy(VARDATA(aligned), stored.data, stored.size);
    cl_set_string(
        cell, CL_STR,
        cl_span_of(DatumGetCString(DirectFunctionCall1(numeric_out, PointerGetDatum(aligned)))));
}

void value_to_cell_slowly(const ValueType *type, Datum value, Settings *pinned, cl_cell *cell)
{
    switch (type->kind) {
    case CHANGELOG_KIND_BOOL:
        cl_set_number(cell, DatumGetBool(value), 0, 0);
        break;
    case CHANGELOG_KIND_INT16:
        cl_set_number(cell, DatumGetInt16(value), 0, 0);
        break;
    case CHANGELOG_KIND_FLOAT32:
        cl_set_number(cell, DatumGetUInt32(value), 0, 0);
        break;
    case CHANGELOG_KIND_NUMERIC:
        numeric_to_cell(bytes_of(value), cell);
        break;
    case CHANGELOG_KIND_TEXT:
        text_to_cell(bytes_of(value), cell);
        break;
    case CHANGELOG_KIND_BYTEA:
        cl_set_string(cell, CL_BIN, bytes_of(value));
        break;
    case CHANGELOG_KIND_UUID:
        cl_set_string(cell, CL_BIN, (cl_span){DatumGetUUIDP(value)->data, UUID_LEN});
        break;
    case CHANGELOG_KIND_TIMETZ:
        cl_set_number(cell, DatumGetTimeTzADTP(value)->time, -DatumGetTimeTzADTP(value)->zone, 0);
        break;
    case CHANGELOG_KIND_INTERVAL:
        interval_to_cell(DatumGetIntervalP(value), cell);
        break;
    default:
        text_form(type, value, pinned, cell);
    }
}
