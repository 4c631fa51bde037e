#include "plugin/encoding.h"

#include "common/utf8.h"

#include "catalog/namespace.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define CHUNK_SIZE ((size_t)64 << 10)

/* A backend's database, and so its encoding, never changes. */
static bool prepared;
static FmgrInfo conversion;

void encoding_prepare(void)
{
    int encoding = GetDatabaseEncoding();

    if (!prepared && encoding != PG_UTF8 && encoding != PG_SQL_ASCII) {
        Oid function = FindDefaultConversionProc(encoding, PG_UTF8);

        if (OidIsValid(function))
            fmgr_info_cxt(function, &conversion, TopMemoryContext);
    }
    prepared = true;
}

/* In chunks, because the server's own routines refuse a result above 1 GB. */
static bool convert(cl_span text, cl_span *result)
{
    size_t capacity = Min(text.size, CHUNK_SIZE) * MAX_CONVERSION_GROWTH + 1;
    char *out = palloc(capacity);
    size_t size = 0;

    for (size_t at = 0; at < text.size;) {
        size_t chunk = Min(text.size - at, CHUNK_SIZE);
        int taken;

        CHECK_FOR_INTERRUPTS();
        if (size + chunk * MAX_CONVERSION_GROWTH >= capacity) {
            capacity *= 2;
            out = repalloc_huge(out, capacity);
        }
        taken = DatumGetInt32(FunctionCall6(&conversion, Int32GetDatum(GetDatabaseEncoding()),
                                            Int32GetDatum(PG_UTF8), PointerGetDatum(text.data + at),
                                            PointerGetDatum(out + size), Int32GetDatum(chunk),
                                            BoolGetDatum(true)));
        if (taken <= 0)
            return false;
        at += taken;
        size += strlen(out + size);
    }
    *result = (cl_span){(const uint8_t *)out, size};
    return size <= UINT32_MAX;
}

void text_to_cell(cl_span text, cl_cell *cell)
{
    size_t ascii = cl_ascii_length(text);
    cl_span converted = text;
    bool valid;

    if (ascii == text.size)
        valid = true;
    else if (GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII)
        valid = cl_is_utf8((cl_span){text.data + ascii, text.size - ascii});
    else
        valid = OidIsValid(conversion.fn_oid) && convert(text, &converted);
    cl_set_string(cell, valid ? CL_STR : CL_BIN, valid ? converted : text);
}

const char *name_to_utf8(const char *name)
{
    cl_cell cell;

    text_to_cell(cl_span_of(name), &cell);
    return pnstrdup((const char *)cell.bytes, cell.size);
}

const char *name_from_utf8(const char *name)
{
    size_t size = strlen(name);
    size_t capacity = Min(size * MAX_CONVERSION_GROWTH + 1, MaxAllocSize);
    Oid function = OidIsValid(conversion.fn_oid)
                       ? FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding())
                       : InvalidOid;
    char *converted;

    if (!OidIsValid(function))
        return name;
    converted = palloc(capacity);
    /* What does not convert was never converted in the first place, or matches nothing. */
    return pg_do_encoding_conversion_buf(
               function, PG_UTF8, GetDatabaseEncoding(), (unsigned char *)unconstify(char *, name),
               (int)size, (unsigned char *)converted, (int)capacity, true) == (int)size
               ? converted
               : name;
}
