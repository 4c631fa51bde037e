#include "plugin/ddl_check.h"

#include "plugin/alteration.h"
#include "plugin/catalog_view.h"
#include "plugin/encoding.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "tcop/cmdtag.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

/* Up to which of the transaction's commands the stream has told of a table. 0 is its beginning. */
typedef struct Told {
    Oid relid;
    CommandId definition;
    CommandId place; /* in a tree of partitions */
    CommandId drop;  /* the command after the one that dropped it */
} Told;

/* What a true note is about, and when the catalogs have the names of both. */
typedef struct Deed {
    Form_pg_class table;
    Form_pg_class root;
    Snapshot named_at;
} Deed;

/* While decoding, this shows the catalogs as they were at the note. */
static Snapshot present(void)
{
    return GetCatalogSnapshot(RelationRelationId);
}

/* The present without what this transaction did from `command` on. */
static Snapshot before_command(CommandId command)
{
    Snapshot earlier = memcpy(palloc(sizeof(SnapshotData)), present(), sizeof(SnapshotData));

    earlier->curcid = command;
    return earlier;
}

/* The last command with which this transaction has so far replaced or removed the table's row. */
static CommandId last_removal(Oid relid)
{
    Relation classes = table_open(RelationRelationId, AccessShareLock);
    CommandId last = InvalidCommandId;
    ScanKeyData key;
    SysScanDesc scan;
    HeapTuple version;

    ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
    scan = systable_beginscan(classes, ClassOidIndexId, true, SnapshotAny, 1, &key);
    while ((version = systable_getnext(scan))) {
        Buffer page = ((BufferHeapTupleTableSlot *)scan->slot)->buffer;
        CommandId removal;

        if (ResolveCminCmaxDuringDecoding(HistoricSnapshotGetTupleCids(), present(), version, page,
                                          NULL, &removal) &&
            removal < present()->curcid && (last == InvalidCommandId || removal > last))
            last = removal;
    }
    systable_endscan(scan);
    table_close(classes, AccessShareLock);
    return last;
}

static bool is_under(Oid relid, Oid ancestor, Snapshot snapshot)
{
    Form_pg_class table = catalog_table(relid, snapshot);

    while (table && (table = catalog_parent(table, snapshot)))
        if (table->oid == ancestor)
            return true;
    return false;
}

static bool was_created(Told *told, const DdlNote *note, Deed *deed)
{
    if (!deed->table || catalog_table(note->relid, before_command(told->definition)))
        return false;
    told->definition = told->place = present()->curcid;
    return true;
}

static bool was_altered(Told *told, const DdlNote *note, Deed *deed)
{
    if (!deed->table ||
        !table_was_altered(note->relid, before_command(told->definition), present()))
        return false;
    told->definition = present()->curcid;
    return true;
}

static bool was_attached(Told *told, const DdlNote *note, Deed *deed)
{
    Snapshot before = before_command(told->place);

    if (!deed->table || deed->root->oid == note->relid || !catalog_table(note->relid, before) ||
        is_under(note->relid, deed->root->oid, before))
        return false;
    told->definition = told->place = present()->curcid;
    return true;
}

static bool was_detached(Told *told, const DdlNote *note, Deed *deed)
{
    Form_pg_class former = catalog_table(note->root_id, NULL);

    if (!deed->table || !former || former->relispartition ||
        is_under(note->relid, former->oid, NULL) ||
        !is_under(note->relid, former->oid, before_command(told->place)))
        return false;
    deed->root = former;
    told->definition = told->place = present()->curcid;
    return true;
}

/* Consumers go by names too, so it is too late to tell once another table has the name. */
static bool was_dropped(Told *told, const DdlNote *note, Deed *deed)
{
    CommandId removal = deed->table ? InvalidCommandId : last_removal(note->relid);

    if (removal == InvalidCommandId || removal + 1 == told->drop ||
        catalog_row(classes_by_id, note->relid, NULL))
        return false;
    deed->named_at = before_command(removal);
    deed->table = catalog_table(note->relid, deed->named_at);
    if (!deed->table ||
        OidIsValid(get_relname_relid(NameStr(deed->table->relname), deed->table->relnamespace)))
        return false;
    deed->root = catalog_root(deed->table, deed->named_at);
    told->drop = removal + 1;
    return true;
}

static const struct Action {
    const char *name;
    bool (*happened)(Told *told, const DdlNote *note, Deed *deed);
    const char *commands[3]; /* how the tags of the commands that can do it begin */
} actions[] = {
    {"create", was_created, {"CREATE ", "SELECT INTO", "ALTER "}},
    {"alter", was_altered, {"ALTER ", "DROP ", "CREATE "}},
    {"drop", was_dropped, {"DROP ", "ALTER "}},
    {"attach", was_attached, {"ALTER TABLE"}},
    {"detach", was_detached, {"ALTER TABLE"}},
};

/* The catalogs do not record the command, so it can only be held to what is possible. */
static const struct Action *find_action(const char *name, CommandTag tag)
{
    const char *command = GetCommandTagName(tag);

    for (const struct Action *each = actions; each < actions + lengthof(actions); each++)
        for (size_t i = 0; i < lengthof(each->commands) && each->commands[i]; i++)
            if (strcmp(name, each->name) == 0 && command_tag_event_trigger_ok(tag) &&
                strncmp(command, each->commands[i], strlen(each->commands[i])) == 0)
                return each;
    return NULL;
}

static Told recall(const Transaction *transaction, Oid relid)
{
    const Told *told =
        transaction->told ? hash_search(transaction->told, &relid, HASH_FIND, NULL) : NULL;

    return told ? *told : (Told){relid};
}

static void remember(Transaction *transaction, const Told *told)
{
    HASHCTL control = {
        .keysize = sizeof(Oid), .entrysize = sizeof(Told), .hcxt = transaction->memory};

    if (!transaction->told)
        transaction->told =
            hash_create("pg_changelog DDL", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    *(Told *)hash_search(transaction->told, &told->relid, HASH_ENTER, NULL) = *told;
}

static cl_relation name_of(Form_pg_class table, Snapshot snapshot)
{
    cl_relation stored = catalog_relation(table, snapshot);

    return (cl_relation){stored.id, name_to_utf8(stored.schema), name_to_utf8(stored.name)};
}

DdlVerdict ddl_check(Transaction *transaction, const DdlNote *note, cl_event *event)
{
    CommandTag tag = GetCommandTagEnum(note->command);
    const struct Action *action = find_action(note->action, tag);
    Told told = recall(transaction, note->relid);
    Deed deed = {catalog_table(note->relid, NULL)};

    if (!action)
        return DDL_FALSE;
    if (deed.table)
        deed.root = catalog_root(deed.table, NULL);
    if (!action->happened(&told, note, &deed))
        return action->happened == was_altered && deed.table ? DDL_NO_EFFECT : DDL_FALSE;
    remember(transaction, &told);
    *event = (cl_event){.action = action->name,
                        .command = GetCommandTagName(tag),
                        .table = name_of(deed.root, deed.named_at)};
    if (deed.root->oid != note->relid)
        event->partition = name_of(deed.table, deed.named_at);
    return DDL_TRUE;
}
