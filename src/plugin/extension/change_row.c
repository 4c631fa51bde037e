#include "plugin/extension/change_row.h"

#include "plugin/encoding.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"

typedef struct Row {
    Datum values[CHANGE_ROW_COLUMNS];
    bool nulls[CHANGE_ROW_COLUMNS];
    int count;
} Row;

static void add(Row *row, bool present, Datum value)
{
    row->nulls[row->count] = !present;
    row->values[row->count++] = value;
}

static Datum text_of(const char *utf8)
{
    return CStringGetTextDatum(name_from_utf8(utf8));
}

/* The type json is stored as text too. */
static void add_text(Row *row, const char *utf8)
{
    add(row, utf8, utf8 ? text_of(utf8) : 0);
}

static void add_changed(Row *row, changelog_change change)
{
    const changelog_table *table = changelog_change_table(change);
    Datum *names;
    int count = 0;

    if (changelog_change_op(change) != CHANGELOG_UPDATE) {
        add(row, false, 0);
        return;
    }
    names = palloc(changelog_table_column_count(table) * sizeof(Datum));
    for (size_t i = 0; i < changelog_table_column_count(table); i++)
        if (changelog_change_touches(change, i))
            names[count++] = text_of(changelog_column_name(changelog_table_column(table, i)));
    add(row, true,
        PointerGetDatum(construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT)));
}

static void add_image(Row *row, changelog_change change, bool after, bool present)
{
    size_t capacity = present ? changelog_change_row_json(change, after, 0, NULL, 0) + 1 : 0;
    char *json = palloc(capacity);

    changelog_change_row_json(change, after, 0, json, capacity);
    add(row, present,
        present ? DirectFunctionCall1(jsonb_in, CStringGetDatum(name_from_utf8(json))) : 0);
}

static void add_line(Row *row, changelog_change change)
{
    size_t capacity = changelog_change_json(change, 0, NULL, 0) + 1;
    char *json = palloc(capacity);

    changelog_change_json(change, 0, json, capacity);
    add_text(row, json);
}

void change_row_store(Tuplestorestate *store, TupleDesc shape, changelog_change change)
{
    const changelog_batch *batch = change.batch;
    const changelog_transaction *txn = changelog_batch_transaction(batch);
    const changelog_table *table = changelog_batch_table(batch);
    changelog_op op = changelog_batch_op(batch);
    int64_t time = 0;
    bool has_time = changelog_transaction_time(txn, &time);
    Row row = {.count = 0};

    add(&row, true, LSNGetDatum(changelog_transaction_lsn(txn)));
    add(&row, true, Int64GetDatum((int64)changelog_change_seq(change)));
    add(&row, true, TransactionIdGetDatum(changelog_transaction_xid(txn)));
    add(&row, has_time, TimestampTzGetDatum(time));
    add_text(&row, changelog_op_name(op));
    add_text(&row, table ? changelog_table_schema(table, CHANGELOG_REPORTED)
                         : changelog_batch_ddl(batch, CHANGELOG_DDL_SCHEMA));
    add_text(&row, table ? changelog_table_name(table, CHANGELOG_REPORTED)
                         : changelog_batch_ddl(batch, CHANGELOG_DDL_TABLE));
    add_changed(&row, change);
    add_image(&row, change, false, changelog_batch_old_row(batch) != CHANGELOG_OLD_NONE);
    add_image(&row, change, true,
              op == CHANGELOG_INSERT || op == CHANGELOG_UPDATE || op == CHANGELOG_SNAPSHOT);
    add_text(&row, changelog_transaction_context(txn));
    add_line(&row, change);
    tuplestore_putvalues(store, shape, row.values, row.nulls);
}
