/* Attaches who did it to the current transaction. */
#include "plugin/messages.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/jsonb.h"

/* A setting remembers the call, because it is rolled back together with the message. */
#define MARK "pg_changelog.has_context"
/* pg_logical_emit_message for bytea; its name in fmgroids.h differs between versions. */
#define EMIT_MESSAGE_OID 3578

PG_FUNCTION_INFO_V1(pg_changelog_set_context);
PG_FUNCTION_INFO_V1(pg_changelog_context_trigger);

static bool has_context(void)
{
    const char *mark = GetConfigOption(MARK, true, false);

    return mark && *mark;
}

static void attach(Jsonb *data)
{
    StringInfoData json;

    if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id,
                                          ObjectIdGetDatum(EMIT_MESSAGE_OID),
                                          CStringGetTextDatum("EXECUTE"))))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to attach a context to the transaction"),
                errhint("It needs the privilege to execute pg_logical_emit_message."));
    initStringInfo(&json);
    appendStringInfoString(&json, "{\"user\":");
    /* The role after SET ROLE, and not the owner of a SECURITY DEFINER function. */
    escape_json(&json, GetUserNameFromId(GetOuterUserId(), false));
    appendStringInfoString(&json, ",\"application\":");
    escape_json(&json, GetConfigOption("application_name", false, false));
    appendStringInfo(&json, ",\"data\":%s}",
                     data ? JsonbToCString(NULL, &data->root, (int)VARSIZE(data)) : "null");
    if ((size_t)json.len > CL_MAX_CONTEXT_SIZE)
        ereport(
            ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("the context has %d bytes, and may have at most %zu", json.len,
                   CL_MAX_CONTEXT_SIZE),
            errhint(
                "It is shown with every change. Send large data with pg_logical_emit_message."));
    message_write_context(json.data);
    set_config_option(MARK, "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

Datum pg_changelog_set_context(PG_FUNCTION_ARGS)
{
    if (has_context())
        PG_RETURN_BOOL(false);
    attach(PG_ARGISNULL(0) ? NULL : PG_GETARG_JSONB_P(0));
    PG_RETURN_BOOL(true);
}

Datum pg_changelog_context_trigger(PG_FUNCTION_ARGS)
{
    TriggerData *event = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("pg_changelog_context_trigger must be called as a trigger"));
    if (!has_context())
        attach(event->tg_trigger->tgnargs
                   ? DatumGetJsonbP(DirectFunctionCall1(
                         jsonb_in, CStringGetDatum(event->tg_trigger->tgargs[0])))
                   : NULL);
    return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ? event->tg_newtuple
                                                                    : event->tg_trigtuple);
}
