/*
 * pg_changelog_peek and pg_changelog_get. They call the server's slot functions as the caller, and
 * so need the same privileges.
 */
#include "plugin/extension/change_row.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/pg_lsn.h"

#define SPOOL_DIRECTORY "base/pgsql_tmp"

PG_FUNCTION_INFO_V1(pg_changelog_peek);
PG_FUNCTION_INFO_V1(pg_changelog_get);

typedef struct Peek {
    Datum slot;
    Datum options;
    ReturnSetInfo *result;
    MemoryContext row_memory;
    MemoryContextCallback on_reset;
    changelog_reader *reader;
} Peek;

static void free_reader(void *argument)
{
    Peek *peek = argument;

    changelog_reader_free(peek->reader);
    peek->reader = NULL;
}

static bool succeeded(changelog_status status, const changelog_error *error)
{
    if (status < 0)
        ereport(ERROR,
                errcode(status == CHANGELOG_ERROR_MEMORY ? ERRCODE_OUT_OF_MEMORY
                        : status == CHANGELOG_ERROR_IO   ? ERRCODE_IO_ERROR
                                                       : ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("could not decode the slot's changes: %s", error->message),
                error->hint[0] ? errhint("%s", error->hint) : 0);
    return status == CHANGELOG_OK;
}

static void decode_frame(Peek *peek, Datum frame)
{
    MemoryContext caller = MemoryContextSwitchTo(peek->row_memory);
    bytea *bytes = DatumGetByteaPP(frame);
    const changelog_transaction *txn;
    changelog_change change;
    changelog_error error;

    succeeded(
        changelog_reader_feed(peek->reader, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes), &error),
        &error);
    while (succeeded(changelog_reader_next(peek->reader, &txn, &error), &error)) {
        while (succeeded(changelog_reader_next_change(peek->reader, &change, &error), &error)) {
            CHECK_FOR_INTERRUPTS();
            change_row_store(peek->result->setResult, peek->result->setDesc, change);
            MemoryContextReset(peek->row_memory);
        }
    }
    MemoryContextSwitchTo(caller);
}

static Datum first_value(uint64 row)
{
    bool is_null;

    return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null);
}

/* Replaces the result with the changes up to `end`, and returns how far the slot may then move. */
static XLogRecPtr read_slot(Peek *peek, XLogRecPtr end)
{
    Oid types[] = {NAMEOID, LSNOID, TEXTARRAYOID};
    Datum arguments[] = {peek->slot, LSNGetDatum(end), peek->options};
    changelog_error error;
    Portal frames;

    free_reader(peek);
    tuplestore_clear(peek->result->setResult);
    peek->reader = changelog_reader_new();
    if (!peek->reader)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    /* If this fails for another reason than that it exists, the reader will say so. */
    (void)MakePGDirectory(SPOOL_DIRECTORY);
    succeeded(changelog_reader_set(peek->reader, "spool-directory", SPOOL_DIRECTORY, &error),
              &error);

    frames = SPI_cursor_open_with_args(
        NULL,
        "SELECT data FROM pg_catalog.pg_logical_slot_peek_binary_changes($1, $2, NULL, VARIADIC "
        "$3)",
        lengthof(types), types, arguments, NULL, false, CURSOR_OPT_NO_SCROLL);
    for (SPI_cursor_fetch(frames, true, 1); SPI_processed; SPI_cursor_fetch(frames, true, 1)) {
        decode_frame(peek, first_value(0));
        SPI_freetuptable(SPI_tuptable);
    }
    SPI_cursor_close(frames);
    return changelog_reader_confirmable(peek->reader, end);
}

static XLogRecPtr end_of_wal(void)
{
    return DatumGetLSN(OidFunctionCall0(RecoveryInProgress() ? F_PG_LAST_WAL_REPLAY_LSN
                                                             : F_PG_CURRENT_WAL_FLUSH_LSN));
}

/* The slot moves only once every row is in the result, so that an error before loses nothing. */
static void consume(Peek *peek)
{
    Oid types[] = {NAMEOID, LSNOID};
    XLogRecPtr end = end_of_wal();
    XLogRecPtr safe;

    /* The slot must stay before a prepared transaction, so what follows that has to wait too. */
    while ((safe = read_slot(peek, end)) < end)
        end = safe;
    if (SPI_execute_with_args("SELECT pg_catalog.pg_replication_slot_advance($1, $2)",
                              lengthof(types), types, (Datum[]){peek->slot, LSNGetDatum(safe)},
                              NULL, false, 0) != SPI_OK_SELECT)
        elog(ERROR, "could not advance the slot");
}

static void begin_result(FunctionCallInfo fcinfo, ReturnSetInfo *result)
{
    MemoryContext caller;

    if (!result || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("this function returns a set, which is not allowed here"));
    caller = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
    if (get_call_result_type(fcinfo, NULL, &result->setDesc) != TYPEFUNC_COMPOSITE ||
        result->setDesc->natts != CHANGE_ROW_COLUMNS)
        elog(ERROR, "the function's declaration does not match the library");
    result->returnMode = SFRM_Materialize;
    result->setResult = tuplestore_begin_heap(true, false, work_mem);
    MemoryContextSwitchTo(caller);
}

static Datum run(FunctionCallInfo fcinfo, bool consuming)
{
    Peek *peek;

    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the slot and its options must not be null"));
    begin_result(fcinfo, (ReturnSetInfo *)fcinfo->resultinfo);
    SPI_connect();
    peek = palloc(sizeof(Peek));
    *peek = (Peek){PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), (ReturnSetInfo *)fcinfo->resultinfo,
                   .on_reset = {.func = free_reader, .arg = peek}};
    peek->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_changelog peek", ALLOCSET_DEFAULT_SIZES);
    /* The reader uses malloc and temporary files, which an error would otherwise leak. */
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &peek->on_reset);
    if (consuming)
        consume(peek);
    else
        read_slot(peek, end_of_wal());
    SPI_finish();
    return 0;
}

Datum pg_changelog_peek(PG_FUNCTION_ARGS)
{
    return run(fcinfo, false);
}

Datum pg_changelog_get(PG_FUNCTION_ARGS)
{
    return run(fcinfo, true);
}
