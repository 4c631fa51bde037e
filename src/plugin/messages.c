#include "plugin/messages.h"

#include "plugin/table.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

/* A DDL message is fields that each end in a zero byte: action, command, and one or two relations.
 */
#define RELATION_FIELDS 3
#define MAX_DDL_SIZE 1024

static void emit(const char *prefix, const char *content, size_t size)
{
    /* From 17 on this takes a fourth argument, which earlier versions ignore. */
    DirectFunctionCall4(
        pg_logical_emit_message_bytea, BoolGetDatum(true), CStringGetTextDatum(prefix),
        PointerGetDatum(cstring_to_text_with_len(content, (int)size)), BoolGetDatum(false));
}

void message_write_context(const char *json)
{
    emit(CL_CONTEXT_PREFIX, json, strlen(json));
}

static void append_relation(StringInfo out, const cl_relation *relation)
{
    appendStringInfo(out, "%u%c%s%c%s%c", relation->id, 0, relation->schema, 0, relation->name, 0);
}

void message_write_ddl(const cl_event *event)
{
    StringInfoData content;

    initStringInfo(&content);
    appendStringInfo(&content, "%s%c%s%c", event->action, 0, event->command, 0);
    append_relation(&content, &event->table);
    if (event->partition.name)
        append_relation(&content, &event->partition);
    emit(CL_DDL_PREFIX, content.data, content.len);
}

bool message_read_ddl(const char *prefix, cl_span content, DdlClaim *claim)
{
    const char *fields[2 + 2 * RELATION_FIELDS];
    size_t count = 0;

    if (strcmp(prefix, CL_DDL_PREFIX) != 0 || content.size == 0 || content.size > MAX_DDL_SIZE ||
        content.data[content.size - 1] != 0)
        return false;
    for (size_t at = 0; at < content.size; at += strlen((const char *)content.data + at) + 1) {
        if (count == lengthof(fields))
            return false;
        fields[count++] = (const char *)content.data + at;
    }
    if (count != 2 + RELATION_FIELDS && count != lengthof(fields))
        return false;
    *claim = (DdlClaim){fields[0], fields[1], atooid(fields[count - RELATION_FIELDS]),
                        atooid(fields[2])};
    return true;
}

/* A dropped table has left its publications, so it counts as published. */
static bool is_published(const Options *options, Oid relid)
{
    return !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) ||
           publications_include(options->publications, table_ancestry(relid));
}

bool ddl_is_selected(const Options *options, const cl_event *event)
{
    cl_relation named[] = {event->table, event->partition};
    bool has_partition = event->partition.name != NULL;

    if (!cl_selection_wants(&options->selection, (cl_lineage){named, 1 + has_partition}))
        return false;
    return !options->publications || is_published(options, event->table.id) ||
           (has_partition && is_published(options, event->partition.id));
}
