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

/* Up to which of the transaction's commands the stream has reported of a table. 0 is its beginning.
 */
typedef struct Reported {
    Oid relid;
    CommandId definition;
    CommandId place; /* in a tree of partitions */
    CommandId drop;  /* the command after the one that dropped it */
} Reported;

/* What a true claim is about, and when the catalogs have the names of both. */
typedef struct Subject {
    Form_pg_class table;
    Form_pg_class root;
    Snapshot named_at;
} Subject;

/* While decoding, this shows the catalogs as they were at the message. */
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

    while (table) {
        table = catalog_parent(table, snapshot);
        if (table && table->oid == ancestor)
            return true;
    }
    return false;
}

static bool was_created(Reported *reported, const DdlClaim *claim, Subject *subject)
{
    if (!subject->table || catalog_table(claim->relid, before_command(reported->definition)))
        return false;
    reported->definition = reported->place = present()->curcid;
    return true;
}

static bool was_altered(Reported *reported, const DdlClaim *claim, Subject *subject)
{
    if (!subject->table ||
        !table_was_altered(claim->relid, before_command(reported->definition), present()))
        return false;
    reported->definition = present()->curcid;
    return true;
}

static bool was_attached(Reported *reported, const DdlClaim *claim, Subject *subject)
{
    Snapshot before = before_command(reported->place);

    if (!subject->table || subject->root->oid == claim->relid ||
        !catalog_table(claim->relid, before) || is_under(claim->relid, subject->root->oid, before))
        return false;
    reported->definition = reported->place = present()->curcid;
    return true;
}

static bool was_detached(Reported *reported, const DdlClaim *claim, Subject *subject)
{
    Form_pg_class former = catalog_table(claim->root_id, NULL);

    if (!subject->table || !former || former->relispartition ||
        is_under(claim->relid, former->oid, NULL) ||
        !is_under(claim->relid, former->oid, before_command(reported->place)))
        return false;
    subject->root = former;
    reported->definition = reported->place = present()->curcid;
    return true;
}

/* Consumers go by names too, so it is too late to tell once another table has the name. */
static bool was_dropped(Reported *reported, const DdlClaim *claim, Subject *subject)
{
    CommandId removal = subject->table ? InvalidCommandId : last_removal(claim->relid);

    if (removal == InvalidCommandId || removal + 1 == reported->drop ||
        catalog_row(classes_by_id, claim->relid, NULL))
        return false;
    subject->named_at = before_command(removal);
    subject->table = catalog_table(claim->relid, subject->named_at);
    if (!subject->table || OidIsValid(get_relname_relid(NameStr(subject->table->relname),
                                                        subject->table->relnamespace)))
        return false;
    subject->root = catalog_root(subject->table, subject->named_at);
    reported->drop = removal + 1;
    return true;
}

static const struct Action {
    const char *name;
    bool (*happened)(Reported *reported, const DdlClaim *claim, Subject *subject);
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

static Reported recall(const Transaction *transaction, Oid relid)
{
    const Reported *reported =
        transaction->reported ? hash_search(transaction->reported, &relid, HASH_FIND, NULL) : NULL;

    return reported ? *reported : (Reported){relid};
}

static void remember(Transaction *transaction, const Reported *reported)
{
    HASHCTL control = {
        .keysize = sizeof(Oid), .entrysize = sizeof(Reported), .hcxt = transaction->memory};

    if (!transaction->reported)
        transaction->reported =
            hash_create("pg_changelog DDL", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    *(Reported *)hash_search(transaction->reported, &reported->relid, HASH_ENTER, NULL) = *reported;
}

static cl_relation name_of(Form_pg_class table, Snapshot snapshot)
{
    cl_relation stored = catalog_relation(table, snapshot);

    return (cl_relation){stored.id, name_to_utf8(stored.schema), name_to_utf8(stored.name)};
}

DdlVerdict ddl_check(Transaction *transaction, const DdlClaim *claim, cl_event *event)
{
    CommandTag tag = GetCommandTagEnum(claim->command);
    const struct Action *action = find_action(claim->action, tag);
    Reported reported = recall(transaction, claim->relid);
    Subject subject = {catalog_table(claim->relid, NULL)};

    if (!action)
        return DDL_FALSE;
    if (subject.table)
        subject.root = catalog_root(subject.table, NULL);
    if (!action->happened(&reported, claim, &subject))
        return action->happened == was_altered && subject.table ? DDL_NO_EFFECT : DDL_FALSE;
    remember(transaction, &reported);
    *event = (cl_event){.action = action->name,
                        .command = GetCommandTagName(tag),
                        .table = name_of(subject.root, subject.named_at)};
    if (subject.root->oid != claim->relid)
        event->partition = name_of(subject.table, subject.named_at);
    return DDL_TRUE;
}
