#include "capture/repair/judge.h"

#include "capture/repair/traits.h"
#include "lib/objects.h"
#include "state/description.h"

typedef struct hearing {
    ledger *book;
    const server_catalog *found;
    const look *seen; /* NULL if the ledger cannot be ahead of the catalog */
    composer *out;
} hearing;

static const changelog_table *shape_of(const leaf_entry *part)
{
    return part->layout.shape;
}

static bool is_settled(const hearing *court, const leaf_entry *part)
{
    const look *seen = court->seen;

    if (seen == NULL || (visibility_includes(&seen->view, ((ledger_table *)part)->changed) &&
                         visibility_includes(&seen->view, ((ledger_table *)part->table)->changed)))
        return true;
    court->book->stirred = true;
    return false;
}

/* A partition is named under its root, as the event triggers name it. */
static cl_event event_about(const char *action, const char *command, const changelog_table *shape)
{
    const cl_relation *relations = shape->description.relations;
    cl_event event = {.action = action, .command = command, .table = relations[CHANGELOG_ROOT]};

    if (relations[CHANGELOG_LEAF].id != event.table.id)
        event.partition = relations[CHANGELOG_LEAF];
    return event;
}

/* The latest description of a table or of one of its leaves, or NULL. */
static const changelog_table *latest_shape(const leaf_entry *table)
{
    const ledger_table *latest = NULL;

    for (const leaf_entry *part = table; part != NULL; part = leaf_after(table, part)) {
        const ledger_table *each = (const ledger_table *)part;

        if (shape_of(part) != NULL &&
            (latest == NULL || each->changed.position > latest->changed.position))
            latest = each;
    }
    return latest ? shape_of(&latest->base) : NULL;
}

/* For a leaf that leaves its table, whose name in the leaf's description may be out of date. */
static cl_event event_of_leaving(const hearing *court, const char *action, const char *command,
                                 const leaf_entry *part)
{
    const catalog_table *root = catalog_find(court->found, part->table->id);
    cl_event event = event_about(action, command, shape_of(part));

    if (part->table != part)
        event.table = root ? root->shape->description.relations[CHANGELOG_LEAF]
                           : latest_shape(part->table)->description.relations[CHANGELOG_ROOT];
    return event;
}

static changelog_status tell(const hearing *court, ledger_table *table, repair_cause cause,
                             cl_event event, const changelog_table *shape, changelog_error *error)
{
    if (court->out != NULL)
        return composer_add(court->out, shape, (cl_change){.op = CHANGELOG_DDL, .event = &event},
                            error);
    if (table->efforts.untold == CAUSE_NONE)
        table->efforts.untold = cause;
    return CHANGELOG_OK;
}

/* Readers have heard nothing of a leaf without a description, so it counts as new in its place. */
static changelog_status judge_place(const hearing *court, const catalog_table *now,
                                    changelog_error *error)
{
    effects *rules = &court->book->rules;
    ledger_table *table = (ledger_table *)effects_leaf(rules, now->id, now->root_id);
    const changelog_table *former = shape_of(&table->base);

    if (table->base.table->id == now->root_id || now->partitioned ||
        !is_settled(court, &table->base))
        return CHANGELOG_OK;
    if (former == NULL) {
        if (table->uncounted)
            ledger_mark_due(court->book, table, CAUSE_JOINED, court->seen->position);
        leaf_move(&table->base, effects_table(rules, now->root_id));
        return CHANGELOG_OK;
    }
    if (now->root_id == now->id)
        return tell(court, table, CAUSE_MOVED,
                    event_of_leaving(court, "detach", "ALTER TABLE", &table->base), NULL, error);
    return tell(court, table, CAUSE_MOVED, event_about("attach", "ALTER TABLE", now->shape), NULL,
                error);
}

/* A root that is not selected itself stays while one of its partitions is. */
static bool stays(const hearing *court, const leaf_entry *part)
{
    const catalog_table *now = catalog_find(court->found, part->id);

    if (!is_settled(court, part))
        return true;
    if (now != NULL && (!now->partitioned || now->root_id == now->id))
        return true;
    for (const leaf_entry *leaf = part->first_leaf; leaf != NULL; leaf = leaf->next_leaf) {
        now = catalog_find(court->found, leaf->id);
        if (!is_settled(court, leaf) || (now != NULL && now->root_id == part->id))
            return true;
    }
    return false;
}

/* Readers go by names too, so it is too late to tell of a drop once another table has the name. */
static bool has_successor(const hearing *court, const changelog_table *gone)
{
    const cl_relation *name = &gone->description.relations[CHANGELOG_REPORTED];
    uint64_t naming = ledger_find(court->book, changelog_table_id(gone, CHANGELOG_LEAF))->naming;
    const ledger_table *other;
    size_t index = 0;

    while (court->seen != NULL && (other = ledger_next_namesake(court->book, name, &index)) != NULL)
        if (other->naming > naming && stays(court, other->base.table))
            return true;
    return false;
}

static changelog_status judge_departure(const hearing *court, ledger_table *table,
                                        changelog_error *error)
{
    const leaf_entry *part = &table->base;
    const changelog_table *shape = latest_shape(part);

    table->efforts.gone = !stays(court, part);
    if (!table->efforts.gone || shape == NULL ||
        (part->table != part && table_stores_nothing(shape)))
        return CHANGELOG_OK;

    cl_event event = shape == shape_of(part) ? event_of_leaving(court, "drop", "DROP TABLE", part)
                                             : event_about("drop", "DROP TABLE", shape);
    if (shape != shape_of(part))
        event.partition = (cl_relation){0};
    if (part->table == part && has_successor(court, shape))
        return CHANGELOG_OK;
    return tell(court, table, CAUSE_DROPPED, event, NULL, error);
}

/* Partitions go before their roots. */
static changelog_status judge_all_departures(const hearing *court, changelog_error *error)
{
    for (int roots = 0; roots < 2; roots++) {
        for (size_t i = 0; i < ledger_count(court->book); i++) {
            ledger_table *table = ledger_at(court->book, i);

            if ((table->base.table == &table->base) == roots)
                CL_TRY(judge_departure(court, table, error));
        }
    }
    return CHANGELOG_OK;
}

changelog_status judge_departures(ledger *book, const server_catalog *found, composer *out,
                                  changelog_error *error)
{
    return judge_all_departures(&(hearing){book, found, NULL, out}, error);
}

/* For a table that the log has not described. A reload would describe it anyway. */
static changelog_status introduce(const hearing *court, ledger_table *table,
                                  const catalog_table *now, changelog_error *error)
{
    ledger *book = court->book;
    const capture_state *state = &book->log->state;
    bool is_news = !table->base.has_beginning && latest_shape(&table->base) == NULL;

    if (capture_state_reloads_all(state) || table->due != CAUSE_NONE ||
        table->doubted != DOUBT_NONE)
        return CHANGELOG_OK;
    /* The part of the log that has described it is gone. */
    if (table->uncounted)
        return state->no_snapshot ? CHANGELOG_OK
                                  : effects_reshape(&book->rules, &table->base, now->shape, error);
    /* A partition speaks for its root only if that is not selected itself. */
    if (!now->has_inserts ||
        (now->root_id != now->id && (now->partitioned || latest_shape(table->base.table) != NULL ||
                                     catalog_find(court->found, now->root_id) != NULL)))
        return CHANGELOG_OK;
    if (is_news)
        return tell(court, table, CAUSE_CREATED, event_about("create", "CREATE TABLE", now->shape),
                    now->shape, error);
    if (court->out == NULL)
        return CHANGELOG_OK;
    return tell(court, table, CAUSE_ALTERED, event_about("alter", "ALTER TABLE", now->shape),
                now->shape, error);
}

/* Readers need new storage too, or they could not trust the value of a column that is added later.
 */
static changelog_status judge_description(const hearing *court, ledger_table *table,
                                          const catalog_table *now, changelog_error *error)
{
    const changelog_table *former = shape_of(&table->base);

    if (former == NULL)
        return introduce(court, table, now, error);
    if (!descriptions_differ(former, now->shape) && !table->displaced &&
        (court->out == NULL ||
         changelog_table_storage(former) == changelog_table_storage(now->shape)))
        return CHANGELOG_OK;
    return tell(court, table, CAUSE_ALTERED, event_about("alter", "ALTER TABLE", now->shape),
                now->shape, error);
}

static changelog_status judge_table(const hearing *court, const catalog_table *now,
                                    changelog_error *error)
{
    ledger_table *table = ledger_find(court->book, now->id);

    if (table->efforts.gone || !is_settled(court, &table->base))
        return CHANGELOG_OK;
    if (traits_would_leak(table, now)) {
        table->efforts.untold = CAUSE_EXCLUSION;
        return CHANGELOG_OK;
    }
    /* It no longer stands for its partitions, and no reload of those would remove its own rows. */
    if (now->partitioned && table->storage != 0) {
        if (court->out == NULL || court->book->log->state.reload != RELOAD_NONE) {
            table->efforts.untold = CAUSE_SELECTION;
            return CHANGELOG_OK;
        }
        court->book->needs_all = true;
        table->storage = 0;
    }
    traits_judge(court->book, table, now, court->seen);
    return judge_description(court, table, now, error);
}

static const cl_relation *former_name(const ledger *book, uint32_t id)
{
    const changelog_table *shape = shape_of(&ledger_find(book, id)->base);

    return shape ? &shape->description.relations[CHANGELOG_LEAF] : NULL;
}

static bool is_renamed(const ledger *book, const catalog_table *now)
{
    const cl_relation *former = former_name(book, now->id);

    return former != NULL && !same_name(former, &now->shape->description.relations[CHANGELOG_LEAF]);
}

/* Finds the one among `others` that had the name which this table has now. */
static bool find_holder(const hearing *court, const id_list *others, uint32_t id, size_t *holder)
{
    const cl_relation *name =
        &catalog_find(court->found, id)->shape->description.relations[CHANGELOG_LEAF];

    for (*holder = 0; *holder < others->count; ++*holder)
        if (same_name(former_name(court->book, others->ids[*holder]), name))
            return true;
    return false;
}

/* A table leaves its name before another takes it, unless they have swapped them. */
static changelog_status judge_renamed(const hearing *court, changelog_error *error)
{
    CL_AUTO(id_list) left = {0};

    for (size_t i = 0; i < court->found->count; i++)
        if (is_renamed(court->book, &court->found->tables[i]))
            id_list_add(&left, court->found->tables[i].id);
    while (left.count > 0) {
        size_t next = left.count - 1;

        for (size_t steps = 0, holder; steps < left.count; steps++, next = holder)
            if (!find_holder(court, &left, left.ids[next], &holder))
                break;
        CL_TRY(judge_table(court, catalog_find(court->found, left.ids[next]), error));
        left.ids[next] = left.ids[--left.count];
    }
    return CHANGELOG_OK;
}

static void mark_all_lost(ledger *book, const look *seen)
{
    for (size_t i = 0; i < seen->found.count; i++)
        if (!seen->found.tables[i].partitioned)
            ledger_mark_due(book, ledger_find(book, seen->found.tables[i].id), CAUSE_LEDGER_LOST,
                            seen->position);
    book->lost = false;
}

changelog_status judge_look(ledger *book, const look *seen, composer *out, changelog_error *error)
{
    const hearing court = {book, &seen->found, seen, out};
    const catalog_table *tables = seen->found.tables;

    book->stirred = false;
    for (size_t i = 0; i < ledger_count(book); i++)
        ledger_at(book, i)->efforts.untold = CAUSE_NONE;
    for (size_t i = 0; i < seen->found.count; i++)
        CL_TRY(judge_place(&court, &tables[i], error));
    if (book->lost)
        mark_all_lost(book, seen);
    CL_TRY(judge_all_departures(&court, error));
    CL_TRY(judge_renamed(&court, error));
    for (size_t i = 0; i < seen->found.count; i++)
        if (!is_renamed(book, &tables[i]))
            CL_TRY(judge_table(&court, &tables[i], error));
    return CHANGELOG_OK;
}

static changelog_status lacks_beginning(const ledger *book, bool *lacks, changelog_error *error)
{
    const capture_state *state = &book->log->state;
    changelog_log *log;

    CL_TRY(changelog_log_open(book->path, &log, error));
    *lacks = state->no_snapshot || capture_state_reloads_all(state) ||
             changelog_log_get(log, CHANGELOG_LOG_START) != 0;
    changelog_log_close(log);
    return CHANGELOG_OK;
}

/* In a log that is whole, a table that no look has seen is like a new one, and is judged so. */
changelog_status judge_survey(ledger *book, const server_catalog *found, changelog_error *error)
{
    bool lacks = false;

    CL_TRY(lacks_beginning(book, &lacks, error));
    for (size_t i = 0; i < found->count; i++) {
        const catalog_table *now = &found->tables[i];
        ledger_table *table = (ledger_table *)effects_leaf(&book->rules, now->id, now->root_id);

        if (!table->traits.known && !leaf_has_beginning(&table->base)) {
            if (!lacks)
                continue;
            table->uncounted = table->base.may_have_rows = true;
        }
        traits_survey(book, table, now, found);
    }
    book->surveyed = book->unsaved = true;
    return CHANGELOG_OK;
}
