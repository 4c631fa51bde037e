/* `changelog doctor`: its command line, and the layout of its findings. */
#include "capture/doctor/doctor.h"

#include <unistd.h>

#include "cli/color.h"
#include "cli/command.h"
#include "cli/connection_options.h"
#include "cli/output.h"
#include "common/program/escape.h"
#include "common/program/units.h"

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
    "      --plugin=NAME           pg_changelog (the default) or pgoutput\n"
    "  -l, --log=DIR               take all three from an existing log\n"
    "\n" SERVER_HELP "\n"
    "The exit status is 1 if there is an error. Warnings and notes do not affect it.\n";

/* Only statements are indented as far as they are, so that they are easy to pick out. */
enum { MARGIN = 9, STATEMENT_MARGIN = 13, WIDTH = 80 };

static void add_wrapped(cl_buffer *out, const char *text)
{
    while (*text != '\0') {
        size_t size = strcspn(text, " ");

        for (size_t end = size; end <= WIDTH - MARGIN && text[size] != '\0'; end++)
            if (text[end] == ' ' || text[end] == '\0')
                size = end;
        text_format(out, "%*s", MARGIN, "");
        escape_controls(out, text, size);
        text_add_char(out, '\n');
        text += size + strspn(text + size, " ");
    }
}

static void print_finding(finding_part part, const char *text)
{
    static const char *const names[] = {"ok", "note", "warning", "error"};
    static const char *const colors[] = {COLOR_GREEN, COLOR_CYAN, COLOR_YELLOW, COLOR_RED};
    bool colored = color_enabled(COLOR_AUTO, STDOUT_FILENO);
    cl_buffer *out = output_buffer();

    if (part == FINDING_EXPLANATION) {
        add_wrapped(out, text);
    } else if (part == FINDING_STATEMENT) {
        text_format(out, "%*s%s;\n", STATEMENT_MARGIN, "", text);
    } else if (part == FINDING_COMMAND) {
        text_format(out, "%*s$ ", MARGIN, "");
        escape_controls(out, text, strlen(text));
        text_add_char(out, '\n');
    } else {
        text_format(out, "%s%-*s%s", colored ? colors[part] : "", MARGIN, names[part],
                    colored ? COLOR_OFF : "");
        escape_controls(out, text, strlen(text));
        text_add_char(out, '\n');
    }
}

static void conclude(const checkup *doctor)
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
}

static changelog_status option_of_plugin(const option_spec *option, char *value,
                                         changelog_error *error)
{
    (void)error;
    plugin_options_add(option->target, value);
    return CHANGELOG_OK;
}

static changelog_status examine(checkup *doctor, int argc, char **argv, changelog_error *error)
{
    subject *about = &doctor->about;
    const option_spec table[] = {
        SUBJECT_OPTIONS(about), OPTION("option", 'o', option_of_plugin, &about->options), {0}};
    char **operands;

    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "doctor takes no operands; name a database with -d");
    if (about->path != NULL && about->options.count > 0)
        return cl_fail_argument(error, "a log has its own plugin options; leave out -o or --log");
    CL_TRY(doctor_examine(doctor, error));
    conclude(doctor);
    return doctor->findings[SEVERITY_ERROR] > 0 ? fail_silently(error) : CHANGELOG_OK;
}

static changelog_status execute_doctor(int argc, char **argv, changelog_error *error)
{
    checkup doctor = {.about.address = default_address(),
                      .report = print_finding,
                      .for_terminal = isatty(STDOUT_FILENO)};
    changelog_status status = examine(&doctor, argc, argv, error);

    subject_free(&doctor.about);
    return status;
}

const command doctor_command = {
    .name = "doctor",
    .summary = "check a server, and print the statements that prepare it",
    .help = doctor_help,
    .execute = execute_doctor,
};
