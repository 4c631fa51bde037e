/* `changelog doctor`: runs the checks in the order in which their findings must be fixed. */
#include "ops/doctor.h"

#include "common/program/units.h"
#include "output.h"
#include "report.h"
#include "server/query.h"

static const char doctor_help[] =
    "changelog doctor checks whether capture can run on a database, and prints the\n"
    "statement that fixes each finding. It runs none of them.\n"
    "\n"
    "Usage:\n"
    "  changelog doctor [OPTION]...\n"
    "\n"
    "Connect as the role that capture will use, and give it the same options.\n"
    "\n"
    "Options:\n"
    "  -S, --slot=NAME             the slot that capture will use\n"
    "  -o, --option=NAME=VALUE     a plugin option, such as tables=public.orders\n"
    "  -l, --log=DIR               take both from an existing log\n"
    "\n" SERVER_HELP "\n"
    "The exit status is 1 if there is an error. Warnings and notes do not affect it.\n";

static int parse_options(target *subject, int argc, char **argv)
{
    static const struct option options[] = {
        TARGET_LONG_OPTIONS, {"option", required_argument, NULL, 'o'}, {0}};
    int option;

    while ((option = command_next_option(argc, argv, TARGET_LETTERS "o:", options)) != OPTION_END) {
        if (option == 'o')
            plugin_options_add(&subject->options, optarg);
        else if (!target_option(subject, option, optarg))
            return EXIT_USAGE;
    }
    if (optind < argc)
        return report_usage(argv[0], "doctor takes no operands; name a database with -d");
    if (subject->path != NULL && subject->options.count > 0)
        return report_usage(argv[0], "a log has its own plugin options; leave out -o or --log");
    return EXIT_SUCCESS;
}

static void check_replication_role(checkup *doctor, bool may_replicate)
{
    if (may_replicate) {
        finding(doctor, SEVERITY_OK, "role \"%s\" may replicate", doctor->role);
        return;
    }
    finding(doctor, SEVERITY_ERROR, "role \"%s\" may not replicate", doctor->role);
    finding_explain("With this attribute it can read every change in the databases that it can "
                    "connect to, whatever its privileges on tables.");
    finding_fix("ALTER ROLE %I REPLICATION", doctor->role);
}

static bool examine(checkup *doctor)
{
    PGresult *who = server_query(doctor->subject.connection, &doctor->failure,
                                 "SELECT rolname, rolsuper, rolreplication, pg_is_in_recovery() "
                                 "FROM pg_roles WHERE rolname = current_user");
    if (who == NULL)
        return false;
    doctor->role = PQgetvalue(who, 0, 0);
    doctor->superuser = result_flag(who, 0, 1);
    doctor->standby = result_flag(who, 0, 3);
    check_replication_role(doctor, doctor->superuser || result_flag(who, 0, 2));

    bool examined = check_settings(doctor) && check_plugin(doctor) && check_slots(doctor) &&
                    check_tables(doctor);
    PQclear(who);
    return examined;
}

static int conclude(const checkup *doctor)
{
    const unsigned *counts = doctor->findings;
    cl_buffer *out = output_buffer();

    text_format(out, "\n%s, %s, %s.", count_text(counts[SEVERITY_ERROR], "error").text,
                count_text(counts[SEVERITY_WARNING], "warning").text,
                count_text(counts[SEVERITY_NOTE], "note").text);
    if (counts[SEVERITY_ERROR] + counts[SEVERITY_WARNING] + counts[SEVERITY_NOTE] > 0)
        text_add(out, " Statements are for a superuser in this database.");
    if (doctor->standby)
        text_add(out, "\nThis is a standby: run ALTER SYSTEM and SELECT here, and the rest on its "
                      "primary.");
    text_add(out, counts[SEVERITY_ERROR] > 0 ? "\nFix the errors, and run doctor again: some "
                                               "checks depend on others.\n"
                                             : "\n");
    return counts[SEVERITY_ERROR] > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_doctor(int argc, char **argv)
{
    checkup doctor = {0};
    int status = parse_options(&doctor.subject, argc, argv);

    if (status == EXIT_SUCCESS)
        status = target_read_log(&doctor.subject, &doctor.failure) &&
                         target_connect(&doctor.subject, &doctor.failure) && examine(&doctor)
                     ? conclude(&doctor)
                     : report_failure(&doctor.failure.error);
    cl_buffer_free(&doctor.schema);
    target_free(&doctor.subject);
    return status;
}

const command doctor_command = {
    .name = "doctor",
    .summary = "check a server, and print the statements that prepare it",
    .help = doctor_help,
    .run = run_doctor,
};
