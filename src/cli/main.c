/* Finds the command to run, and answers --help and --version for all of them. */
#include <signal.h>
#include <stdio.h>

#include "command.h"
#include "output.h"
#include "report.h"

static const command *const commands[] = {
    &cat_command,    &inspect_command, &capture_command, &resnapshot_command, &subscribers_command,
    &status_command, &doctor_command,  &verify_command,  &drop_command,
};

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0;
}

static bool asks_for_version(const char *word)
{
    return strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0;
}

static int print_version(void)
{
    text_format(output_buffer(), "changelog (pg_changelog) %s\n", changelog_version());
    return EXIT_SUCCESS;
}

static int print_commands(void)
{
    cl_buffer *out = output_buffer();

    text_add(out, "changelog works with the change streams of the pg_changelog plugin.\n\n"
                  "Usage:\n  changelog COMMAND [OPTION]...\n\nCommands:\n");
    for (size_t i = 0; i < CL_LENGTH(commands); i++)
        text_format(out, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
    text_add(out, "\nOptions:\n"
                  "  -V, --version  show the version, then exit\n"
                  "  -?, --help     show this help, or after a command its help, then exit\n");
    return EXIT_SUCCESS;
}

static int print_help(const command *chosen)
{
    text_add(output_buffer(), chosen->help);
    return EXIT_SUCCESS;
}

/* Reports the name if it is no command. */
static const command *find_command(const char *name)
{
    for (size_t i = 0; i < CL_LENGTH(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    report_usage(NULL, "unknown %s \"%s\"", name[0] == '-' ? "option" : "command", name);
    return NULL;
}

static int run_command(const command *chosen, int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (asks_for_help(argv[i]))
            return print_help(chosen);
        if (asks_for_version(argv[i]))
            return print_version();
    }
    if (chosen->run != NULL)
        return chosen->run(argc, argv);

    changelog_error error;
    if (chosen->execute(argc, argv, &error) == CHANGELOG_OK)
        return EXIT_SUCCESS;
    if (error.code == CL_ERROR_ARGUMENT && error.hint[0] == '\0')
        cl_hint(&error, "Try \"changelog %s --help\" for more information.", chosen->name);
    return notice_failure(&error);
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return report_usage(NULL, "no command given");
    if (asks_for_version(argv[1]))
        return print_version();

    bool help = asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0;
    if (help && argc == 2)
        return print_commands();

    const command *chosen = find_command(argv[help ? 2 : 1]);
    if (chosen == NULL)
        return EXIT_USAGE;
    return help ? print_help(chosen) : run_command(chosen, argc - 1, argv + 1);
}

/* Standard output is flushed first, so that a notice follows what was printed before it. */
static void print_notice(const char *level, const char *line)
{
    output_flush();
    fprintf(stderr, "changelog: %s: %s\n", level, line);
}

int main(int argc, char **argv)
{
    notice_set_handler(print_notice);
    /* Failed writes become errors, so that a command can tell what was not delivered. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return output_finish(run(argc, argv));
}
