/* Finds the command to run, and answers --help and --version for all of them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "common/program/notice.h"

static const command *const commands[] = {
    &cat_command,    &inspect_command, &capture_command,    &apply_command,
    &serve_command,  &token_command,   &resnapshot_command, &subscribers_command,
    &status_command, &doctor_command,  &verify_command,     &drop_command,
};

static void print_commands(void)
{
    cl_buffer *out = output_buffer();

    text_add(out, "changelog works with the change streams of the pg_changelog plugin.\n\n"
                  "Usage:\n  changelog COMMAND [OPTION]...\n\nCommands:\n");
    for (size_t i = 0; i < CL_LENGTH(commands); i++)
        text_format(out, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
    text_add(out, "\nOptions:\n"
                  "  -V, --version  show the version, then exit\n"
                  "  -?, --help     show this help, or after a command its help, then exit\n");
}

static const command *find_command(const char *name)
{
    for (size_t i = 0; i < CL_LENGTH(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

/* `*chosen` becomes the command, if one is named. */
static changelog_status run(int argc, char **argv, const command **chosen, changelog_error *error)
{
    if (argc < 2)
        return cl_fail_argument(error, "no command given");

    const char *name = argv[1];
    inquiry asked = strcmp(name, "help") == 0 ? ASKS_FOR_HELP : options_inquiry(2, argv);
    if (asked == ASKS_FOR_HELP)
        name = argv[2];
    if (asked != ASKS_FOR_VERSION && name != NULL) {
        *chosen = find_command(name);
        if (*chosen == NULL)
            return cl_fail_argument(error, "unknown %s \"%s\"",
                                    name[0] == '-' ? "option" : "command", name);
        if (asked == ASKS_NOTHING)
            asked = options_inquiry(argc - 1, argv + 1);
        if (asked == ASKS_NOTHING)
            return (*chosen)->execute(argc - 1, argv + 1, error);
    }
    if (asked == ASKS_FOR_VERSION)
        text_format(output_buffer(), "changelog (pg_changelog) %s\n", changelog_version());
    else if (*chosen != NULL)
        text_add(output_buffer(), (*chosen)->help);
    else
        print_commands();
    return CHANGELOG_OK;
}

/* Standard output is flushed first, so that a notice follows what was printed before it. */
static void print_notice(const char *level, const char *line)
{
    output_flush();
    progress_line_show(NULL);
    fprintf(stderr, "changelog: %s: %s\n", level, line);
}

int main(int argc, char **argv)
{
    const command *chosen = NULL;
    changelog_error error;

    notice_set_handler(print_notice);
    /* Failed writes become errors, so that a command can tell what was not delivered. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (run(argc, argv, &chosen, &error) == CHANGELOG_OK)
        return output_finish(EXIT_SUCCESS);
    if (error.code == CL_ERROR_ARGUMENT && error.hint[0] == '\0')
        cl_hint(&error, "Try \"changelog %s%s--help\" for more information.",
                chosen ? chosen->name : "", chosen ? " " : "");
    return output_finish(notice_failure(&error));
}
