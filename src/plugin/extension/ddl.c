/* The event trigger that sends DDL on tables into the stream. */
#include "plugin/catalog_view.h"
#include "plugin/messages.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

PG_FUNCTION_INFO_V1(pg_changelog_ddl_trigger);

/* Each query gives OIDs of relations, and the action on each. */
static const char created_or_altered[] =
    "WITH RECURSIVE command AS (SELECT * FROM pg_event_trigger_ddl_commands()), "
    /* Altering an enum or a composite changes what rows hold, however deep the type is nested. */
    "altered_type(oid) AS ("
    " SELECT coalesce(reltype, objid) FROM command "
    " LEFT JOIN pg_class ON classid = 'pg_class'::regclass AND pg_class.oid = objid "
    " WHERE command_tag = 'ALTER TYPE' "
    " UNION SELECT coalesce(reltype, objid) FROM altered_type "
    " JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid = altered_type.oid "
    " LEFT JOIN pg_class ON classid = 'pg_class'::regclass AND pg_class.oid = objid "
    " WHERE classid IN ('pg_type'::regclass, 'pg_class'::regclass)), "
    "named(oid, action) AS ("
    " SELECT objid, CASE WHEN bool_or(command_tag !~ '^ALTER') THEN 'create' ELSE 'alter' END "
    " FROM command WHERE classid = 'pg_class'::regclass "
    " AND command_tag ~ '^(CREATE TABLE|SELECT INTO|ALTER)' GROUP BY objid "
    /* A partition is reported as its root, but an inheriting table as itself. */
    " UNION SELECT inhrelid, action FROM named JOIN pg_inherits ON inhparent = named.oid "
    " JOIN pg_class ON pg_class.oid = inhrelid WHERE NOT relispartition) "
    "SELECT oid, action FROM named "
    "UNION SELECT typrelid, 'alter' FROM altered_type JOIN pg_type USING (oid) "
    "UNION SELECT pg_class.oid, 'alter' FROM command JOIN pg_class ON relnamespace = objid "
    " WHERE classid = 'pg_namespace'::regclass AND command_tag = 'ALTER SCHEMA' ORDER BY 1";

/* $1 is the command's tag. ALTER TABLE reports its own dropped columns. */
static const char dropped[] =
    "SELECT objid, CASE WHEN bool_or(objsubid = 0) THEN 'drop' ELSE 'alter' END "
    "FROM pg_event_trigger_dropped_objects() WHERE classid = 'pg_class'::regclass "
    " AND (objsubid = 0 OR $1 <> 'ALTER TABLE') GROUP BY objid ORDER BY objid";

/* Reports `relid` under the root of `within`. A NULL snapshot is the present. */
static void report(const char *action, const char *command, Oid relid, Oid within,
                   Snapshot snapshot)
{
    Form_pg_class table = catalog_table(relid, snapshot);
    Form_pg_class root = catalog_table(within, snapshot);
    cl_event event = {.action = action, .command = command};

    if (!table || !root)
        return;
    root = catalog_root(root, snapshot);
    event.table = catalog_relation(root, snapshot);
    if (root->oid != relid)
        event.partition = catalog_relation(table, snapshot);
    message_write_ddl(&event);
}

static void report_query(const char *query, const char *command, Snapshot snapshot)
{
    int level = NewGUCNestLevel();
    Oid type = TEXTOID;
    Datum tag = CStringGetTextDatum(command);

    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                      GUC_ACTION_SAVE, true, 0, false);
    /* The planner overrates the recursive queries, and compiling them would slow every command. */
    set_config_option("jit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    SPI_connect();
    if (SPI_execute_with_args(query, 1, &type, &tag, NULL, false, 0) != SPI_OK_SELECT)
        elog(ERROR, "could not list the objects of a DDL command");
    for (uint64 row = 0; row < SPI_processed; row++) {
        Oid relid = atooid(SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1));

        report(SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 2), command, relid,
               relid, snapshot);
    }
    SPI_finish();
    AtEOXact_GUC(true, level);
}

/* ATTACH and DETACH move rows in and out without a row change, so each leaf is named. */
static bool report_partition_command(Node *statement, const char *command)
{
    AlterTableStmt *alter = IsA(statement, AlterTableStmt) ? (AlterTableStmt *)statement : NULL;
    AlterTableCmd *part =
        alter && alter->objtype == OBJECT_TABLE && alter->cmds ? linitial(alter->cmds) : NULL;
    Oid parent;
    Oid partition;
    List *tree;
    ListCell *cell;

    if (!part || (part->subtype != AT_AttachPartition && part->subtype != AT_DetachPartition &&
                  part->subtype != AT_DetachPartitionFinalize))
        return false;
    parent = RangeVarGetRelid(alter->relation, NoLock, true);
    partition = RangeVarGetRelid(((PartitionCmd *)part->def)->name, NoLock, true);
    tree = OidIsValid(parent) && OidIsValid(partition)
               ? find_all_inheritors(partition, NoLock, NULL)
               : NIL;
    foreach (cell, tree)
        if (list_length(tree) == 1 || get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
            report(part->subtype == AT_AttachPartition ? "attach" : "detach", command,
                   lfirst_oid(cell), parent, NULL);
    return true;
}

/* The catalogs no longer say whose partition a dropped table was, but they did as the command
 * began. */
static void report_drops(const char *command)
{
    Snapshot before;

    /* Only DROP INDEX CONCURRENTLY gets here without one. */
    if (!ActiveSnapshotSet())
        return;
    before = RegisterSnapshot(GetLatestSnapshot());
    before->curcid = GetActiveSnapshot()->curcid;
    report_query(dropped, command, before);
    UnregisterSnapshot(before);
}

Datum pg_changelog_ddl_trigger(PG_FUNCTION_ARGS)
{
    EventTriggerData *event = (EventTriggerData *)fcinfo->context;
    const char *command;

    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("pg_changelog_ddl_trigger must be called as an event trigger"));
    command = GetCommandTagName(event->tag);
    if (strcmp(event->event, "sql_drop") == 0)
        report_drops(command);
    else if (strcmp(event->event, "ddl_command_end") == 0 &&
             !report_partition_command(event->parsetree, command))
        report_query(created_or_altered, command, NULL);
    PG_RETURN_VOID();
}
