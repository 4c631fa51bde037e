#include "plugin/publication.h"

#include "plugin/encoding.h"

#include "catalog/partition.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* How one publication comes to include a table. */
typedef struct Membership {
    Publication *publication;
    int level; /* in the ancestry: the relation whose filter and column list count */
    Oid subject;
} Membership;

/* NULL if there is none of that name. */
static Publication *look_up(const cl_entry *entry)
{
    Publication *found = NULL;

    for (const cl_pattern *name = entry->table; name && !found; name = name->other_reading)
        found = GetPublicationByName(name_from_utf8(name->text), true);
    return found;
}

void publications_check(const cl_entry *names)
{
    for (; names; names = names->next)
        if (!look_up(names))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("publication \"%s\" does not exist", name_from_utf8(names->table->text)),
                    errhint("Check the option \"publications\". Create a publication before the "
                            "changes that it is to cover."));
}

static Publication *find_publication(const cl_entry *entry)
{
    const char *name = name_from_utf8(entry->table->text);
    Publication *publication = look_up(entry);

    if (!publication)
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("publication \"%s\" does not exist at this point of the stream", name),
            errdetail("A publication is looked up as of each change, so one that was created or "
                      "renamed later does not count."),
            errhint("Read past this point without the option \"publications\", or skip there with "
                    "pg_replication_slot_advance()."));
    return publication;
}

static bool covers_schema(const Publication *publication, Oid relid)
{
    return publication->alltables ||
           list_member_oid(schema_publications(get_rel_namespace(relid)), publication->oid);
}

static Membership *find_membership(Publication *publication, List *ancestry)
{
    for (int level = list_length(ancestry) - 1; level >= 0; level--) {
        Oid relid = list_nth_oid(ancestry, level);

        if (covers_schema(publication, relid) ||
            list_member_oid(GetRelationPublications(relid), publication->oid)) {
            Membership *membership = palloc(sizeof(Membership));

            membership->publication = publication;
            membership->level = publication->pubviaroot ? level : 0;
            membership->subject = list_nth_oid(ancestry, membership->level);
            return membership;
        }
    }
    return NULL;
}

bool publications_include(const cl_entry *names, List *ancestry)
{
    for (; names; names = names->next) {
        Publication *publication = look_up(names);

        if (publication && find_membership(publication, ancestry))
            return true;
    }
    return false;
}

/* A copy of a field of the subject's row in pg_publication_rel, or NULL. */
static struct varlena *listed_field(const Membership *membership, AttrNumber field)
{
    struct varlena *result = NULL;
    HeapTuple tuple;
    Datum value;
    bool is_null;

    if (field == InvalidAttrNumber || covers_schema(membership->publication, membership->subject))
        return NULL;
    tuple = SearchSysCache2(PUBLICATIONRELMAP, ObjectIdGetDatum(membership->subject),
                            ObjectIdGetDatum(membership->publication->oid));
    if (!HeapTupleIsValid(tuple))
        return NULL;
    value = SysCacheGetAttr(PUBLICATIONRELMAP, tuple, field, &is_null);
    if (!is_null)
        result = PG_DETOAST_DATUM_COPY(value);
    ReleaseSysCache(tuple);
    return result;
}

/* The row filter in terms of the stored table, or NULL. */
static Node *listed_filter(const Membership *membership, Relation relation)
{
    text *stored = listed_field(membership, PUBLISHED_FILTER);
    Node *filter = stored ? stringToNode(text_to_cstring(stored)) : NULL;

    if (filter && membership->level > 0) {
        Relation subject = RelationIdGetRelation(membership->subject);

        filter = linitial(map_partition_varattnos(list_make1(filter), 1, relation, subject));
        RelationClose(subject);
    }
    return filter ? expand_virtual_columns(filter, relation) : NULL;
}

/* NULL if the publication has no column list for the table. */
static Bitmapset *listed_columns(const Membership *membership, Relation relation)
{
    ArrayType *listed = (ArrayType *)listed_field(membership, PUBLISHED_COLUMNS);
    Bitmapset *columns = NULL;

    for (int i = 0; listed && i < ARR_DIMS(listed)[0]; i++) {
        const char *name =
            get_attname(membership->subject, ((int16 *)ARR_DATA_PTR(listed))[i], false);

        columns = bms_add_member(columns, get_attnum(RelationGetRelid(relation), name));
    }
    return columns;
}

static Bitmapset *all_columns(Relation relation, bool with_generated)
{
    TupleDesc stored = RelationGetDescr(relation);
    Bitmapset *columns = NULL;

    for (int i = 0; i < stored->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(stored, i);

        if (!column->attisdropped && !attribute_is_virtual(column) &&
            (with_generated || !column->attgenerated))
            columns = bms_add_member(columns, i + 1);
    }
    return columns;
}

static Operations operations_of(const Publication *publication)
{
    const PublicationActions *actions = &publication->pubactions;

    return (actions->pubinsert ? OPERATION(CHANGELOG_INSERT) : 0) |
           (actions->pubupdate ? OPERATION(CHANGELOG_UPDATE) : 0) |
           (actions->pubdelete ? OPERATION(CHANGELOG_DELETE) : 0) |
           (actions->pubtruncate ? OPERATION(CHANGELOG_TRUNCATE) : 0);
}

/* A row passes if the filter of any publication of this operation lets it; NULL for all rows. */
static Expr *combined_filter(List *memberships, Relation relation, changelog_op op)
{
    List *filters = NIL;
    ListCell *cell;

    foreach (cell, memberships) {
        const Membership *membership = lfirst(cell);
        Node *filter;

        if (!(operations_of(membership->publication) & OPERATION(op)))
            continue;
        filter = listed_filter(membership, relation);
        if (!filter)
            return NULL;
        filters = lappend(filters, filter);
    }
    return list_length(filters) > 1 ? make_orclause(filters) : filters ? linitial(filters) : NULL;
}

/* From 16 on, pgoutput may take a publication without a list to leave out the generated columns. */
static bool agrees_with_list(const Membership *membership, Relation relation, const Bitmapset *list)
{
    Bitmapset *own = listed_columns(membership, relation);

    if (own)
        return bms_equal(own, list);
    if (bms_equal(all_columns(relation, true), list))
        return true;
    return !counts_generated_columns(membership->publication) &&
           bms_equal(all_columns(relation, false), list);
}

static void combine_columns(List *memberships, Relation relation, Published *published)
{
    ListCell *cell;

    foreach (cell, memberships)
        if (!published->columns)
            published->columns = listed_columns(lfirst(cell), relation);
    foreach (cell, memberships)
        if (published->columns && !agrees_with_list(lfirst(cell), relation, published->columns))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("the publications have different column lists for table \"%s\"",
                           RelationGetRelationName(relation)),
                    errhint("Name only one of them in the option \"publications\"."));
}

void publications_apply(const cl_entry *names, Relation relation, List *ancestry,
                        MemoryContext memory, Published *published)
{
    Expr *filters[FILTERED_OPERATIONS];
    List *highest = NIL;
    int level = 0;

    *published = (Published){.operations = names ? 0 : ~0U};
    for (; names; names = names->next) {
        Membership *membership = find_membership(find_publication(names), ancestry);

        if (!membership)
            continue;
        published->operations |= operations_of(membership->publication);
        if (membership->level > level)
            highest = NIL;
        level = Max(level, membership->level);
        if (membership->level == level)
            highest = lappend(highest, membership);
    }
    for (int op = 0; op < FILTERED_OPERATIONS; op++)
        filters[op] = combined_filter(highest, relation, op);
    published->filter = row_filter_create(filters, RelationGetDescr(relation), memory);
    combine_columns(highest, relation, published);
}
