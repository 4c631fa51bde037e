#include "plugin/table.h"

#include "plugin/allocator.h"
#include "plugin/encoding.h"
#include "plugin/exclusion.h"

#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_index.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* A description in the making. */
typedef struct Draft {
    const Describer *describer;
    Relation leaf;
    Relation reported;
    cl_lineage lineage;
    MemoryContext memory;
    cl_description description;
    Column *columns;
    Bitmapset *excluded;
    List *types;
} Draft;

List *table_ancestry(Oid relid)
{
    return lcons_oid(relid, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL);
}

cl_lineage table_lineage(List *ancestry)
{
    cl_relation *relations = palloc(list_length(ancestry) * sizeof(cl_relation));

    for (int i = 0; i < list_length(ancestry); i++) {
        Oid relid = list_nth_oid(ancestry, i);
        const char *name = get_rel_name(relid);
        const char *schema = name ? get_namespace_name(get_rel_namespace(relid)) : NULL;

        if (!schema)
            elog(ERROR, "cache lookup failed for relation %u", relid);
        relations[i] = (cl_relation){relid, name_to_utf8(schema), name_to_utf8(name)};
    }
    return (cl_lineage){relations, list_length(ancestry)};
}

static cl_type describe_type(Draft *draft, Oid type, int32 modifier)
{
    draft->types = list_append_unique_oid(draft->types, type);
    return (cl_type){type, name_to_utf8(format_type_with_typemod(type, modifier)), modifier};
}

static void describe_types(Draft *draft, Form_pg_attribute attribute, cl_type *types)
{
    int32 modifier = attribute->atttypmod;
    Oid base = getBaseTypeAndTypmod(attribute->atttypid, &modifier);
    Oid element = get_element_type(base);

    types[CHANGELOG_TYPE_DECLARED] =
        describe_type(draft, attribute->atttypid, attribute->atttypmod);
    types[CHANGELOG_TYPE_BASE] = base == attribute->atttypid ? types[CHANGELOG_TYPE_DECLARED]
                                                             : describe_type(draft, base, modifier);
    /* int2vector and oidvector have elements too, but not the text form of an array. */
    if (OidIsValid(element) && get_array_type(element) == base) {
        element = getBaseTypeAndTypmod(element, &modifier);
        types[CHANGELOG_TYPE_ELEMENT] = describe_type(draft, element, modifier);
    }
}

/* A partition may store its columns in another order than its root. */
static int stored_index(TupleDesc stored, Form_pg_attribute reported)
{
    for (int step = 0; step < stored->natts; step++) {
        int index = (reported->attnum - 1 + step) % stored->natts;
        Form_pg_attribute attribute = TupleDescAttr(stored, index);

        if (!attribute->attisdropped && attribute->atttypid == reported->atttypid &&
            strcmp(NameStr(attribute->attname), NameStr(reported->attname)) == 0)
            return index;
    }
    return -1;
}

/* Within one ALTER TABLE, a partition can for a moment be ahead of or behind its root. */
static bool has_same_columns(TupleDesc stored, TupleDesc reported)
{
    int balance = 0;

    for (int i = 0; i < stored->natts; i++)
        balance += !TupleDescAttr(stored, i)->attisdropped;
    for (int i = 0; i < reported->natts; i++) {
        if (TupleDescAttr(reported, i)->attisdropped)
            continue;
        if (stored_index(stored, TupleDescAttr(reported, i)) < 0)
            return false;
        balance--;
    }
    return balance == 0;
}

static void add_column(Draft *draft, Form_pg_attribute attribute)
{
    TupleDesc stored = RelationGetDescr(draft->leaf);
    int index = stored_index(stored, attribute);
    cl_column *described = &draft->description.columns[draft->description.column_count];
    Column *column = &draft->columns[draft->description.column_count];
    Datum fill;
    bool no_fill;

    /* A virtual column is not in the WAL, and would decode as NULL. */
    if (attribute_is_virtual(TupleDescAttr(stored, index)))
        return;
    *described =
        (cl_column){.id = attribute->attnum, .name = name_to_utf8(NameStr(attribute->attname))};
    describe_types(draft, attribute, described->types);
    *column = (Column){.attribute = index};
    value_type_init(&column->type, described->types[CHANGELOG_TYPE_BASE].oid, draft->leaf,
                    NameStr(attribute->attname), draft->memory);
    described->kind = column->type.kind;
    described->flags =
        (attribute_is_not_null(RelationGetDescr(draft->reported), attribute->attnum - 1)
             ? CHANGELOG_COLUMN_NOT_NULL
             : 0) |
        (TupleDescAttr(stored, index)->attgenerated ? CHANGELOG_COLUMN_GENERATED : 0) |
        (attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? CHANGELOG_COLUMN_IDENTITY_ALWAYS
                                                             : 0);
    fill = getmissingattr(stored, index + 1, &no_fill);
    described->fill.tag = CL_NULL;
    if (!no_fill)
        value_to_cell(&column->type, fill, draft->describer->pinned, &described->fill);
    draft->description.column_count++;
}

static cl_key key_of_index(const Draft *draft, Form_pg_index index)
{
    cl_key key = {0, palloc(index->indnkeyatts * sizeof(size_t))};

    for (int i = 0; i < index->indnkeyatts; i++)
        for (size_t column = 0; column < draft->description.column_count; column++)
            if (draft->columns[column].attribute + 1 == index->indkey.values[i])
                key.columns[key.count++] = column;
    return key;
}

static void describe_keys(Draft *draft)
{
    cl_description *description = &draft->description;
    Oid identity_index = RelationGetReplicaIndex(draft->leaf);
    bool primary_is_key = description->identity == CHANGELOG_IDENTITY_FULL ||
                          description->identity == CHANGELOG_IDENTITY_NOTHING;
    ListCell *cell;

    foreach (cell, RelationGetIndexList(draft->leaf)) {
        HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
        Form_pg_index index;

        if (!HeapTupleIsValid(tuple))
            elog(ERROR, "cache lookup failed for index %u", lfirst_oid(cell));
        index = (Form_pg_index)GETSTRUCT(tuple);
        if (index->indisprimary)
            description->primary_key = key_of_index(draft, index);
        if (index->indexrelid == identity_index ||
            (primary_is_key && index->indisprimary && index->indimmediate && index->indisvalid))
            description->key = key_of_index(draft, index);
        ReleaseSysCache(tuple);
    }
}

static void describe_all_columns(Draft *draft, Oid storage)
{
    TupleDesc reported = RelationGetDescr(draft->reported);
    const cl_relation *relations = draft->lineage.relations;
    const cl_relation *root = &relations[draft->lineage.count - 1];

    draft->description = (cl_description){
        .relations = {draft->reported == draft->leaf ? relations[0] : *root, relations[0], *root},
        .partitioned = draft->reported->rd_rel->relkind == RELKIND_PARTITIONED_TABLE,
        .storage = storage,
        .identity = draft->leaf->rd_rel->relreplident,
        .columns = palloc(reported->natts * sizeof(cl_column)),
    };
    draft->columns = palloc(reported->natts * sizeof(Column));
    settings_pin(naming_settings, draft->describer->pinned);
    for (int i = 0; i < reported->natts; i++)
        if (!TupleDescAttr(reported, i)->attisdropped)
            add_column(draft, TupleDescAttr(reported, i));
    describe_keys(draft);
}

/* A column that was excluded a moment ago must not appear because something was renamed. */
static Bitmapset *mark_excluded_columns(const Draft *draft, const Bitmapset *formerly,
                                        cl_arena *arena, bool *excluded)
{
    const cl_entry *exclusions = draft->describer->options->selection.exclude_columns;
    const cl_description *description = &draft->description;
    Bitmapset *attributes = NULL;

    if (exclusions)
        exclusions_mark(exclusions, draft->describer->present_exclusions, description,
                        cl_description_names(description, arena), excluded);
    for (size_t i = 0; i < description->column_count; i++) {
        if (excluded[i])
            attributes = bms_add_member(attributes, draft->columns[i].attribute);
        else if (bms_is_member(draft->columns[i].attribute, formerly))
            ereport(
                ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("exclude-columns no longer covers column \"%s\" of \"%s\", after a rename "
                       "or a detach",
                       name_from_utf8(description->columns[i].name),
                       RelationGetRelationName(draft->leaf)),
                errhint(
                    "Name the column and its table as they are called now, before you read on."));
    }
    return attributes;
}

static void drop_unsent_columns(Draft *draft, const Published *published, bool *dropped,
                                cl_arena *arena)
{
    cl_description *description = &draft->description;
    size_t *origins = palloc(description->column_count * sizeof(size_t));

    for (size_t i = 0; published->columns && i < description->column_count; i++)
        dropped[i] |= !bms_is_member(draft->columns[i].attribute + 1, published->columns);
    cl_description_without(description, dropped, arena, description, origins);
    for (size_t i = 0; i < description->column_count; i++)
        draft->columns[i] = draft->columns[origins[i]];
}

static void set_row_rules(const Draft *draft, const Table *former, cl_arena *arena, Table *result)
{
    const Options *options = draft->describer->options;
    const cl_description *description = &draft->description;
    const cl_relation *table = &description->relations[CHANGELOG_REPORTED];
    bool *watched = palloc(description->column_count);
    char spelled[CL_SPELLED_SIZE];
    const cl_pattern *missing;
    bool watching = cl_selection_watches(&options->selection, draft->lineage,
                                         cl_description_names(description, arena),
                                         description->column_count, watched, &missing);

    result->rules = cl_row_rules_for(description, options->changed_only, watching ? watched : NULL,
                                     MemoryContextAlloc(draft->memory, description->column_count));
    result->lacks_watched = missing != NULL;
    if (missing && !former->lacks_watched)
        ereport(WARNING, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("watch-columns names \"%s\", which is not a column of \"%s\".\"%s\"",
                       name_from_utf8(cl_pattern_spell(missing, spelled)),
                       name_from_utf8(table->schema), name_from_utf8(table->name)),
                errdetail("All updates of this table are delivered."));
}

static void *keep(MemoryContext memory, const void *data, size_t size)
{
    return memcpy(MemoryContextAlloc(memory, size), data, size);
}

static void finish(const Draft *draft, const cl_allocator *allocator, Table *table)
{
    size_t count = draft->description.column_count;
    uint8_t *kinds = MemoryContextAlloc(draft->memory, count);
    cl_buffer bytes = {.allocator = allocator};

    cl_description_write(&bytes, &draft->description);
    for (size_t i = 0; i < count; i++)
        kinds[i] = draft->columns[i].type.kind;
    table->shape =
        (cl_shape){{keep(draft->memory, bytes.data, bytes.size), bytes.size}, kinds, count};
    table->columns = keep(draft->memory, draft->columns, count * sizeof(Column));
    if (draft->excluded) {
        MemoryContext caller = MemoryContextSwitchTo(draft->memory);

        table->excluded = bms_copy(draft->excluded);
        MemoryContextSwitchTo(caller);
    }
}

static Relation open_reported(Relation leaf, Oid root_id)
{
    Relation root;

    if (root_id == RelationGetRelid(leaf))
        return leaf;
    root = RelationIdGetRelation(root_id);
    if (!RelationIsValid(root))
        elog(ERROR, "could not open relation with OID %u", root_id);
    if (has_same_columns(RelationGetDescr(leaf), RelationGetDescr(root)))
        return root;
    RelationClose(root);
    return leaf;
}

List *table_describe(const Describer *describer, Relation relation, Oid storage,
                     const Table *former, MemoryContext memory, Table *table)
{
    const Options *options = describer->options;
    char kind = relation->rd_rel->relkind;
    cl_allocator allocator = allocator_for(CurrentMemoryContext);
    cl_arena arena = {.allocator = &allocator};
    Draft draft = {describer, relation, relation, .memory = memory};
    List *ancestry = table_ancestry(RelationGetRelid(relation));
    Published published;
    bool *dropped;

    *table = (Table){0};
    /* Only some changes of a materialized view reach the WAL as rows. */
    if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
        IsCatalogRelation(relation))
        return NIL;
    draft.lineage = table_lineage(ancestry);
    if (!cl_selection_wants(&options->selection, draft.lineage))
        return NIL;
    publications_apply(options->publications, relation, ancestry, memory, &published);
    if (!published.operations)
        return NIL;

    if (options->partition_root)
        draft.reported = open_reported(relation, llast_oid(ancestry));
    describe_all_columns(&draft, storage);
    dropped = palloc0(draft.description.column_count);
    draft.excluded = mark_excluded_columns(&draft, former->excluded, &arena, dropped);
    drop_unsent_columns(&draft, &published, dropped, &arena);
    set_row_rules(&draft, former, &arena, table);
    finish(&draft, &allocator, table);
    table->operations = published.operations;
    table->filter = published.filter;
    if (draft.reported != relation)
        RelationClose(draft.reported);
    return draft.types;
}
