#include "capture/repair/ledger.h"

#include <stdlib.h>

#include "capture/source.h"
#include "capture/whole/marks.h"
#include "common/program/notice.h"
#include "lib/reader.h"
#include "state/description.h"

enum { RUNS_PER_STEP = 2048, ROWS_PER_STEP = 1 << 18, MOST_UNSURE = 1 << 17 };

static ledger_table *table_of(const leaf_entry *part)
{
    return (ledger_table *)part->table;
}

bool ledger_wants_whole(const ledger *book, const ledger_table *table)
{
    return !book->log->state.no_snapshot || !table->uncounted || !table_of(&table->base)->uncounted;
}

void ledger_mark_due(ledger *book, ledger_table *table, repair_cause cause, uint64_t found_at)
{
    if (table->due == CAUSE_NONE)
        book->troubled = true;
    if (table->due == CAUSE_NONE || found_at != 0)
        table->due = cause;
    if (found_at == 0)
        return;
    table->found_at = found_at;
    table->efforts.knows_writers = false;
    book->unsaved = true;
}

void ledger_note_storage(ledger *book, ledger_table *table, uint64_t storage)
{
    if (table->storage != storage && table->storage != 0 && ledger_holds_rows(table)) {
        if (book->stock)
            ledger_mark_due(book, table, CAUSE_REWRITTEN, 0);
        else
            table->doubted = CL_MAX(table->doubted, DOUBT_STORAGE);
        table->rows_in_former_storage = table->rows;
        book->stirred = true;
    }
    table->storage = storage;
}

void ledger_note_unkept(ledger *book)
{
    for (size_t i = 0; book->log->rows != NULL && i < ledger_count(book); i++) {
        ledger_table *table = ledger_at(book, i);
        const changelog_table *shape = table->base.layout.shape;

        if (table->due != CAUSE_NONE || shape == NULL || table_stores_nothing(shape) ||
            !ledger_holds_rows(table) || !ledger_wants_whole(book, table) ||
            !whole_rows_lacks(book->log->rows, shape))
            continue;
        ledger_mark_due(book, table, CAUSE_UNKEPT, 0);
        book->unsaved = true;
    }
}

/* No look finds the part 0, so one that finds the table takes it to have lost rows. */
static void note_rows_elsewhere(ledger *book, uint32_t id)
{
    id_list *parts = &((ledger_table *)effects_table(&book->rules, id))->traits.parts;

    if (!id_list_has(parts, 0))
        id_list_add(parts, 0);
}

changelog_status ledger_note_part(ledger *book, const changelog_table *shape, uint32_t part,
                                  const id_list *beneath, changelog_error *error)
{
    ledger_table *table =
        (ledger_table *)effects_leaf(&book->rules, changelog_table_id(shape, CHANGELOG_LEAF),
                                     changelog_table_id(shape, CHANGELOG_REPORTED));

    if (part != 0 && id_list_has(&table->traits.parts, part))
        return CHANGELOG_OK;
    if (!id_list_has(&table->traits.parts, part))
        id_list_add(&table->traits.parts, part);
    for (size_t i = 0; i < beneath->count; i++)
        note_rows_elsewhere(book, beneath->ids[i]);
    table->doubted = DOUBT_SELECTION;
    book->unsaved = book->stirred = true;
    return ledger_save(book, error);
}

static void mark_changed(ledger *book, ledger_table *table)
{
    table->changed = book->reading;
    book->stirred = true;
}

static void mark_reshaped(ledger *book, leaf_entry *part)
{
    ((ledger_table *)part)->reshaped = table_of(part)->reshaped = book->reading;
}

/* One of capture's reloads may be older than what a look has found, which only the reloader knows.
 */
static changelog_status on_empty(effects *rules, leaf_entry *part, changelog_change change,
                                 changelog_error *error)
{
    ledger *book = rules->copy;
    ledger_table *table = (ledger_table *)part;
    bool is_truncate = changelog_change_op(change) == CHANGELOG_TRUNCATE;

    (void)error;
    if (is_truncate || change_is(change, "drop")) {
        table->uncounted = false;
        if (!is_truncate || book->reading.xid != 0 || table->found_at == 0) {
            book->troubled |= table->due != CAUSE_NONE;
            table->due = CAUSE_NONE;
            table->doubted = DOUBT_NONE;
            table->found_at = 0;
        }
    }
    if (change_is(change, "drop")) {
        layout_free(&part->layout);
        table->reshaped = book->reading;
        table->storage = 0;
    }
    if (!is_truncate)
        mark_changed(book, table);
    table->rows = 0;
    labels_forget_values(&table->typed);
    return CHANGELOG_OK;
}

/* If the description comes with a rewrite, its truncate closes again what this opens. */
static changelog_status on_reshape(effects *rules, leaf_entry *part, const layout *before,
                                   const column_origin *origins, changelog_error *error)
{
    ledger *book = rules->copy;
    ledger_table *table = (ledger_table *)part;

    (void)error;
    if (!descriptions_differ(before->shape, part->layout.shape))
        return CHANGELOG_OK;
    mark_changed(book, table);
    mark_reshaped(book, part);
    for (size_t i = 0; ledger_holds_rows(table) && i < part->layout.width; i++) {
        const changelog_column *column = changelog_table_column(part->layout.shape, i);
        changelog_value fill = origins[i].fill;

        if (origins[i].column != CHANGELOG_NO_COLUMN) {
            if (!keeps_text(changelog_table_column(before->shape, origins[i].column), column))
                ledger_mark_due(book, table, CAUSE_RETYPED, 0);
        } else if (fill.vector == NULL || !value_is_known(fill)) {
            ledger_mark_due(book, table, CAUSE_FILL, 0);
        } else if (column_is_typed(column)) {
            labels_note(&table->typed, column, fill, book->reading.xid);
        }
    }
    return CHANGELOG_OK;
}

static bool needs_values(const changelog_table *shape, void *context)
{
    const ledger *book = context;

    for (size_t i = 0; i < changelog_table_column_count(shape); i++)
        if (column_is_typed(changelog_table_column(shape, i)))
            return true;
    return (book->stock && has_column_flag(shape, CHANGELOG_COLUMN_GENERATED)) ||
           (book->filters_rows &&
            (changelog_table_identity(shape) != CHANGELOG_IDENTITY_FULL || is_marked_kept(shape)));
}

/* An update that moves a row into a publication's filter is an insert, but lacks what it kept. */
static void note_values(ledger *book, ledger_table *table, cl_run run)
{
    const changelog_table *shape = run.batch->table;
    bool may_lack = book->filters_rows && run.batch->header.op == CHANGELOG_INSERT;

    for (size_t i = 0; i < table->base.layout.width; i++) {
        const changelog_column *column = changelog_table_column(shape, i);
        const changelog_vector *values = &run.batch->after[i];
        bool is_computed = book->stock && (column->described->flags & CHANGELOG_COLUMN_GENERATED);

        if ((may_lack || is_computed) &&
            memchr(values->states + run.first, CHANGELOG_UNKNOWN, run.count) != NULL)
            ledger_mark_due(book, table, is_computed ? CAUSE_UNSENT_GENERATED : CAUSE_UNSENT_VALUE,
                            0);
        if (!column_is_typed(column))
            continue;
        for (size_t row = run.first; row < run.first + run.count; row++)
            if (labels_note(&table->typed, column, (changelog_value){values, row},
                            book->reading.xid))
                mark_changed(book, table);
    }
}

/*
 * Only a create tells every reader that a leaf is empty: one that leaves its rows out cannot know
 * that they were truncated.
 */
static void note_move(ledger *book, ledger_table *table, leaf_entry *former,
                      changelog_change change)
{
    const changelog_table *shape = change_description(change);

    ((ledger_table *)former)->reshaped = book->reading;
    mark_reshaped(book, &table->base);
    if (!table->newborn && changelog_change_op(change) != CHANGELOG_TRUNCATE &&
        (shape == NULL || !table_stores_nothing(shape)) && !book->rules.leaves_are_tables)
        ledger_mark_due(book, table, CAUSE_JOINED, 0);
}

static const cl_relation *name_in(const changelog_table *shape)
{
    return &shape->description.relations[CHANGELOG_REPORTED];
}

ledger_table *ledger_next_namesake(const ledger *book, const cl_relation *name, size_t *index)
{
    while (*index < ledger_count(book)) {
        ledger_table *other = ledger_at(book, (*index)++);
        const changelog_table *shape = other->base.layout.shape;

        if (shape != NULL && name_in(shape)->id != name->id && same_name(name_in(shape), name))
            return other;
    }
    return NULL;
}

/* Readers go by names too. One that is given up does not return to its earlier holder by itself. */
static void note_name_left(ledger *book, const ledger_table *table, const changelog_table *former)
{
    const changelog_table *shape = table->base.layout.shape;
    ledger_table *other;
    size_t index = 0;

    if (shape != NULL && same_name(name_in(former), name_in(shape)))
        return;
    while ((other = ledger_next_namesake(book, name_in(former), &index)) != NULL)
        if (other->naming < table->naming)
            other->displaced = book->stirred = true;
}

static void note_name_heard(ledger *book, ledger_table *table)
{
    table->naming = ++book->namings;
    table->displaced = false;
}

/* Has the rules apply all of a change but its row. `table` is NULL if the change's leaf is new. */
static changelog_status apply_effects(ledger *book, const ledger_table *table,
                                      changelog_change change, changelog_error *error)
{
    const changelog_table *former = table ? table->base.layout.shape : NULL;
    changelog_status status;
    leaf_entry *part;

    if (former != NULL)
        changelog_table_retain(former);
    if (cl_op_has_rows(changelog_change_op(change)))
        status = effects_describe(&book->rules, change, &part, error);
    else
        status = effects_apply(&book->rules, change, error);
    if (former != NULL)
        note_name_left(book, table, former);
    changelog_table_release(former);
    return status;
}

/* Also notes what else the change has done to the leaf. */
static changelog_status apply_frame(ledger *book, changelog_change change, changelog_error *error)
{
    const changelog_table *shape = change_description(change);
    uint32_t id = change_leaf_id(change);
    ledger_table *table = ledger_find(book, id);
    leaf_entry *former = table ? table->base.table : NULL;
    bool is_news = table == NULL || table->base.layout.shape == NULL || shape == NULL;

    if (table != NULL && shape != NULL && table->storage != changelog_table_storage(shape)) {
        ledger_note_storage(book, table, changelog_table_storage(shape));
        table->changed = book->reading;
    }
    CL_TRY(apply_effects(book, table, change, error));
    table = ledger_find(book, id);
    if (shape != NULL) {
        table->storage = changelog_table_storage(shape);
        note_name_heard(book, table);
    }
    if (is_news)
        mark_changed(book, table);
    if (former != NULL && former != table->base.table)
        note_move(book, table, former, change);
    else if (former == NULL && (change_is(change, "attach") || change_is(change, "detach")))
        note_move(book, table, table->base.table, change);
    /* CREATE TABLE AS is announced after its rows. */
    if (change_is(change, "create"))
        table->newborn = shape != NULL || !table->base.may_have_rows;
    else if (changelog_change_op(change) != CHANGELOG_DDL)
        table->newborn = false;
    return CHANGELOG_OK;
}

static changelog_status apply_run(ledger *book, cl_run run, changelog_error *error)
{
    const cl_batch_header *header = &run.batch->header;
    changelog_change first = {run.batch, run.first};

    if (!cl_op_has_rows(header->op))
        return header->op == CHANGELOG_MESSAGE ? CHANGELOG_OK : apply_frame(book, first, error);

    ledger_table *table = ledger_find(book, changelog_table_id(run.batch->table, CHANGELOG_LEAF));
    if (table == NULL || table->base.layout.shape != run.batch->table) {
        CL_TRY(apply_frame(book, first, error));
        table = ledger_find(book, change_leaf_id(first));
    }
    note_name_heard(book, table);
    table->rows += rows_gained(header->op, run.count);
    table->newborn = false;
    table->base.may_have_rows |= header->op != CHANGELOG_DELETE;
    if (header->old_row == CHANGELOG_OLD_NONE &&
        (header->op == CHANGELOG_UPDATE || header->op == CHANGELOG_DELETE))
        ledger_mark_due(book, table, CAUSE_UNIDENTIFIED, 0);
    if (header->old_row == CHANGELOG_OLD_KEY && is_marked_kept(run.batch->table) &&
        ledger_wants_whole(book, table))
        ledger_mark_due(book, table, CAUSE_UNKEPT, 0);
    if (book->stock && has_column_flag(run.batch->table, CHANGELOG_COLUMN_ID_UNSURE))
        ledger_mark_due(book, table, CAUSE_UNSURE_COLUMNS, 0);
    if (run.batch->after != NULL)
        note_values(book, table, run);
    return CHANGELOG_OK;
}

/* So many can gather only without a look, and then the older ones have long been visible. */
static void begin_transaction(ledger *book, const changelog_transaction *txn)
{
    enum { HALF = MOST_UNSURE / 2 * sizeof(unsure_commit) };
    unsure_commit entry = {{changelog_transaction_lsn(txn), changelog_transaction_xid(txn)},
                           book->position};
    int64_t micros;

    book->in_transaction = true;
    book->reading = entry.commit;
    if (changelog_transaction_time(txn, &micros))
        book->last_micros = CL_MAX(book->last_micros, micros);
    if (book->unsure.size == 2 * (size_t)HALF) {
        memcpy(book->unsure.data, book->unsure.data + HALF, HALF);
        book->unsure.size = HALF;
    }
    if (entry.commit.xid != 0)
        text_add_bytes(&book->unsure, (const char *)&entry, sizeof(entry));
}

static changelog_status open_reader(ledger *book, changelog_error *error)
{
    changelog_reader_free(book->reader);
    book->reader = allocated(changelog_reader_new());
    book->reader->decoder.filters.needs_values = needs_values;
    book->reader->decoder.filters.needs_context = book;
    book->in_transaction = false;
    changelog_reader_resume(book->reader, book->position);
    return changelog_reader_add_log(book->reader, book->path, CHANGELOG_FOLLOW, error);
}

static changelog_status read_some(ledger *book, changelog_error *error)
{
    const changelog_transaction *txn;
    size_t rows = 0;
    cl_run run;

    for (int i = 0; i < RUNS_PER_STEP && rows < ROWS_PER_STEP; i++) {
        if (!book->in_transaction) {
            CL_TRY(changelog_reader_next(book->reader, &txn, error));
            begin_transaction(book, txn);
        }

        changelog_status status = cl_reader_next_run(book->reader, SIZE_MAX, &run, error);
        if (status == CHANGELOG_END) {
            book->in_transaction = false;
            book->position = book->reading.position;
            continue;
        }
        CL_TRY(status);
        CL_TRY(apply_run(book, run, error));
        rows += run.count;
    }
    return CHANGELOG_OK;
}

changelog_status ledger_read(ledger *book, changelog_error *error)
{
    if (book->syncs_read == book->log->syncs)
        return CHANGELOG_AGAIN;

    changelog_status status = read_some(book, error);
    uint64_t end = changelog_writer_position(book->log->writer);

    if (status == CHANGELOG_AGAIN)
        book->syncs_read = book->log->syncs;
    if ((status != CHANGELOG_ERROR_INCOMPLETE && status != CHANGELOG_ERROR_DAMAGED) ||
        book->position == end)
        return status;
    notice_warning("could not read the log, so every table will be reloaded: %s", error->message);
    book->lost = book->unsaved = book->stirred = true;
    book->position = end;
    return open_reader(book, error);
}

changelog_status ledger_catch_up(ledger *book, changelog_error *error)
{
    changelog_status status;

    while ((status = ledger_read(book, error)) == CHANGELOG_OK)
        continue;
    return CL_MIN(status, CHANGELOG_OK);
}

static void free_table(ledger_table *table)
{
    id_list_free(&table->traits.unsent);
    id_list_free(&table->traits.excluded);
    numbering_free(&table->traits.columns);
    id_list_free(&table->traits.parts);
    typed_columns_free(&table->typed);
    free(table->efforts.failure);
}

void ledger_free(ledger *book)
{
    for (size_t i = 0; i < ledger_count(book); i++)
        free_table(ledger_at(book, i));
    effects_free(&book->rules);
    cl_buffer_free(&book->unsure);
    changelog_reader_free(book->reader);
    *book = (ledger){0};
}

void ledger_take_options(ledger *book)
{
    const plugin_options *options = &book->log->state.options;

    book->stock = source_named(book->log->state.plugin)->is_stock;
    book->rules.leaves_are_tables = !plugin_options_is_on(options, "partition-root");
    book->filters_rows = plugin_options_get(options, "publications") != NULL;
}

static void begin_empty(ledger *book, const char *path, const intake *log)
{
    static const effect_handlers handlers = {
        .leaf_size = sizeof(ledger_table), .empty = on_empty, .reshape = on_reshape};

    ledger_free(book);
    *book = (ledger){
        .path = path, .log = log, .rules = {&handlers, .copy = book}, .syncs_read = log->syncs - 1};
    ledger_take_options(book);
}

changelog_status ledger_open(ledger *book, const char *path, const intake *log,
                             changelog_error *error)
{
    bool damaged = false;

    begin_empty(book, path, log);
    CL_TRY(ledger_load(book, &damaged, error));
    if (damaged || book->position > changelog_writer_position(log->writer)) {
        notice_warning("capture's record of the tables in \"%s\" does not fit the log, so every "
                       "table will be reloaded",
                       path);
        begin_empty(book, path, log);
        book->lost = true;
    }
    return open_reader(book, error);
}

visibility ledger_visibility(const ledger *book)
{
    const unsure_commit *first = (const unsure_commit *)book->unsure.data;

    return (visibility){.through = book->unsure.size ? first->before : book->position,
                        .own_through = changelog_writer_position(book->log->writer)};
}

void ledger_settle(ledger *book, const visibility *view)
{
    unsure_commit *each = (unsure_commit *)book->unsure.data;
    size_t kept = 0;

    for (size_t i = 0; i < book->unsure.size / sizeof(*each); i++)
        if (!visibility_includes(view, each[i].commit))
            each[kept++] = each[i];
    book->unsure.size = kept * sizeof(*each);
}

static bool is_needed(leaf_entry *part)
{
    ledger_table *table = (ledger_table *)part;

    if (!table->efforts.gone || table->efforts.untold != CAUSE_NONE || part->first_leaf != NULL)
        return true;
    free_table(table);
    return false;
}

/* A table's leaves go in the first round, and the table in the second. */
void ledger_sweep(ledger *book)
{
    leaf_set_sweep(&book->rules.leaves, is_needed);
    leaf_set_sweep(&book->rules.leaves, is_needed);
}
