/* The command line of `changelog apply`. */
#include "sink/apply/apply.h"

#include "cli/command.h"
#include "cli/connection_options.h"
#include "cli/progress_line.h"

static const char apply_help[] =
    "changelog apply keeps a copy of a log's tables in another PostgreSQL database.\n"
    "It creates the tables that are missing, and follows their DDL. A snapshot or\n"
    "reload in the log replaces all rows of its table.\n"
    "\n"
    "Usage:\n"
    "  changelog apply --log=DIR -d CONNINFO [OPTION]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log\n"
    "      --subscriber=NAME       holds the log back for this copy (default apply);\n"
    "                              a new one keeps the filters given\n"
    "      --batch-interval=TIME   gather changes this long for one transaction of\n"
    "                              the target (default 1s)\n"
    "      --once                  stop at the end of the log\n"
    "\n"
    "Selection options:\n" FILTER_HELP "\n" SERVER_HELP "\n"
    "The connection is to the target. With --once, the exit status is 1 if a table is\n"
    "set aside or incomplete.\n";

static changelog_status execute_apply(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(apply_sink) apply = apply_sink_new();
    subscription *own = &apply.base.subscription;
    int64_t interval_micros = 1000000;
    bool once = false;
    char **operands;
    const option_spec table[] = {
        OPTION("log", 'l', option_text, &own->log),
        OPTION("subscriber", 0, option_text, &own->name),
        OPTION("batch-interval", 0, option_duration, &interval_micros),
        OPTION_FLAG("once", 0, &once),
        FILTER_OPTIONS(&own->filters),
        SERVER_OPTIONS(&apply.address),
        {0},
    };

    own->name = "apply";
    apply.address = default_address();
    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "unexpected argument \"%s\"", operands[0]);
    if (own->log == NULL)
        return cl_fail_argument(error, "no log given; name it with --log");
    /* PGDATABASE may well be set for the source, or for something else altogether. */
    if (apply.address.dbname == NULL)
        return cl_fail_argument(error, "no target given; name it with -d");
    apply.base.follow = !once;
    apply.base.pace.batch_ms = interval_micros / 1000;
    apply.show_progress = progress_line_if_terminal();

    changelog_status status = apply_run(&apply, error);
    return status == CL_ERROR_STOPPED && !once ? CHANGELOG_OK : status;
}

const command apply_command = {
    .name = "apply",
    .summary = "keep a copy of a log's tables in another PostgreSQL database",
    .help = apply_help,
    .execute = execute_apply,
};
