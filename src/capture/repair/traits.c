#include "capture/repair/traits.h"

static bool has_column(const changelog_table *shape, uint32_t id)
{
    return shape != NULL && table_column_with_id(shape, (int32_t)id) != NULL;
}

/* Columns are numbered by the table that they are reported under. */
static bool has_moved(const ledger_table *table, const catalog_table *now)
{
    return table->base.table->id != now->root_id;
}

bool traits_would_leak(const ledger_table *table, const catalog_table *now)
{
    const id_list *formerly = &table->traits.excluded;

    if (has_moved(table, now))
        return now->may_leak || now->excluded.count < formerly->count;
    for (size_t i = 0; i < formerly->count; i++)
        if (has_column(now->shape, formerly->ids[i]) &&
            !has_column(table->base.layout.shape, formerly->ids[i]))
            return true;
    return now->may_leak;
}

static bool gains_column(const ledger_table *table, const catalog_table *now)
{
    for (size_t i = 0; i < table->traits.unsent.count; i++)
        if (has_column(now->shape, table->traits.unsent.ids[i]))
            return true;
    return false;
}

static void remember(table_traits *traits, const catalog_table *now)
{
    const grounds *selected = &now->selected;

    traits->known = true;
    if (!id_list_has(&selected->publications, traits->publication))
        traits->publication = selected->publications.count ? selected->publications.ids[0] : 0;
    traits->rule = selected->rule;
    traits->names = selected->names;
    traits->name_versions = selected->name_versions;
    id_list_assign(&traits->excluded, &now->excluded);
    numbering_copy(&traits->columns, &now->columns);
    traits->primary_index = now->primary_index;
    id_list_assign(&traits->parts, &now->parts);
}

static void raise_doubt(ledger *book, ledger_table *table, const look *seen)
{
    table->doubted = DOUBT_SELECTION;
    table->found_at = seen->position;
    table->efforts.knows_writers = false;
    book->unsaved = true;
}

/* Without rows in the log, an empty table is all that it could have been, and a count tells that.
 */
static void judge_selection(ledger *book, ledger_table *table, const catalog_table *now,
                            const look *seen)
{
    const table_traits *before = &table->traits;
    const grounds *selected = &now->selected;
    bool renamed = before->names != selected->names;
    /*
     * New versions under the old names mean that it has been away, and has come back. On the way to
     * a new name it may have been away too.
     */
    bool was_away =
        (renamed ? now->has_all_changes : before->name_versions != selected->name_versions) ||
        before->rule != selected->rule ||
        (selected->publications.count > 0 &&
         !id_list_has(&selected->publications, before->publication));

    if (!before->known) {
        if (now->filtered && now->blocks > 0 && table->base.layout.shape == NULL)
            ledger_mark_due(book, table, CAUSE_SELECTION, seen->position);
        else if (now->filtered)
            raise_doubt(book, table, seen);
    } else if ((was_away || gains_column(table, now)) && ledger_holds_rows(table)) {
        ledger_mark_due(book, table, CAUSE_SELECTION, seen->position);
    } else if (was_away) {
        raise_doubt(book, table, seen);
    }
}

/* pgoutput sends nothing of a rewrite, nor of what comes and goes with an unnamed partition. */
static void judge_unsent_rows(ledger *book, ledger_table *table, const catalog_table *now,
                              const look *seen)
{
    const id_list *former = &table->traits.parts;
    size_t kept = 0;

    for (size_t i = 0; i < former->count; i++)
        kept += id_list_has(&now->parts, former->ids[i]);
    if (kept < former->count)
        ledger_mark_due(book, table, CAUSE_LOST_PARTITION, seen->position);
    else if (kept < now->parts.count ||
             (table->storage != 0 && table->storage != changelog_table_storage(now->shape)))
        raise_doubt(book, table, seen);
}

void traits_judge(ledger *book, ledger_table *table, const catalog_table *now, const look *seen)
{
    if (!now->partitioned) {
        judge_selection(book, table, now, seen);
        if (book->stock)
            judge_unsent_rows(book, table, now, seen);
        ledger_note_storage(book, table, changelog_table_storage(now->shape));
        /* Also if the rows are gone again: a copy with the new type cannot take their changes. */
        if (labels_judge(&table->typed, now->shape, &seen->found) &&
            (ledger_holds_rows(table) || table->base.may_have_rows))
            ledger_mark_due(book, table, CAUSE_RELABELLED, seen->position);
    }
    /* Whoever leaves out kinds of change does not want the log's rows to be the table's. */
    if (now->partitioned || !now->has_inserts)
        table->due = CAUSE_NONE;
    if (now->partitioned || !now->has_inserts ||
        (!now->has_all_changes && table->doubted == DOUBT_STORAGE))
        table->doubted = DOUBT_NONE;
    remember(&table->traits, now);
    id_list_assign(&table->traits.unsent, &now->unsent);
}

/* Unless the tables are copied, a column that new options add has yet to be filled. */
void traits_survey(ledger *book, ledger_table *table, const catalog_table *now,
                   const server_catalog *found)
{
    if (!table->traits.known || capture_state_reloads_all(&book->log->state)) {
        id_list_assign(&table->traits.unsent, &now->unsent);
        if (table->uncounted || table->traits.known)
            labels_judge(&table->typed, now->shape, found);
    }
    if (book->stock && table->storage == 0)
        table->storage = changelog_table_storage(now->shape);
    remember(&table->traits, now);
}
