/* The command line of `changelog verify`, and its last line. */
#include "capture/verify/verify.h"

#include <inttypes.h>

#include "cli/command.h"
#include "cli/connection_options.h"
#include "cli/output.h"
#include "common/program/notice.h"
#include "common/program/units.h"
#include "sink/apply/export.h"

static const char verify_help[] =
    "changelog verify compares the rows that a log implies with the live tables, at one\n"
    "position, and names the keys that differ. It changes neither the log nor its slot.\n"
    "\n"
    "Usage:\n"
    "  changelog verify --log=DIR [OPTION]... [TABLE]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log\n"
    "      --target=CONNINFO       compare the copy that apply keeps there instead\n"
    "      --max-keys=N            name at most N rows of each table (default 20)\n"
    "      --memory=SIZE           use a file in $TMPDIR beyond this (default 32MB)\n"
    "\n" SERVER_HELP "\n"
    "The exit status is 0 only if every table was checked and matches.\n";

static void print_verdict(const char *lines)
{
    text_add(output_buffer(), lines);
    output_flush();
}

static changelog_status conclude(const verification *run, changelog_error *error)
{
    static const char *const omitting[] = {"publications", "origin", "rewrites"};
    const uint64_t *counts = run->verdicts;

    text_format(output_buffer(),
                "At %s: %" PRIu64 " matching, %" PRIu64 " differing, %" PRIu64 " not verified\n",
                lsn_text(run->replay.until).text, counts[VERDICT_MATCH], counts[VERDICT_DIFFERENT],
                counts[VERDICT_UNVERIFIED]);
    if (counts[VERDICT_DIFFERENT] + counts[VERDICT_UNVERIFIED] == 0)
        return CHANGELOG_OK;
    for (size_t i = 0; counts[VERDICT_DIFFERENT] > 0 && i < CL_LENGTH(omitting); i++)
        if (plugin_options_get(&run->about.options, omitting[i]) != NULL)
            notice_info("the log's option \"%s\" may leave changes out on purpose", omitting[i]);
    notice_hint("\"changelog status\" shows the repairs that capture has yet to make. \"changelog "
                "resnapshot TABLE\" puts a fresh copy of any table into the log.");
    return fail_silently(error);
}

static changelog_status execute_verify(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(verification)
    run = {.about.address = default_address(),
           .most_keys = 20,
           .memory = 32 << 20,
           .report = print_verdict};
    CL_AUTO(server_address) target = default_address();
    const option_spec table[] = {
        OPTION("target", 0, option_dbname, &target),
        SUBJECT_OPTIONS(&run.about),
        OPTION("max-keys", 0, option_count, &run.most_keys),
        OPTION("memory", 0, option_size, &run.memory),
        {0},
    };

    CL_TRY(options_read(argc, argv, table, &run.names, error));
    if (run.about.path == NULL)
        return cl_fail_argument(error, "no log given; name it with --log");
    if (target.dbname != NULL)
        run.target = target_as_copy(&target);
    CL_TRY(verify_log(&run, error));
    return conclude(&run, error);
}

const command verify_command = {
    .name = "verify",
    .summary = "compare the rows that a log implies with the live tables",
    .help = verify_help,
    .execute = execute_verify,
};
