/* changelog-kafka: a subscriber of the log that writes to Kafka. See docs/kafka.md. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/program/notice.h"
#include "relay.h"

static void print_notice(const char *level, const char *line)
{
    fprintf(stderr, "changelog-kafka: %s: %s\n", level, line);
}

static changelog_status execute(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(relay) run = {0};

    CL_TRY(options_parse(&run.chosen, &run.base.subscription, argc, argv, error));

    changelog_status status = relay_run(&run, error);
    if (status != CL_ERROR_STOPPED)
        return status;
    if (run.chosen.once)
        return cl_refuse(error, "stopped by a signal before catching up");
    return CHANGELOG_OK;
}

static int answer(inquiry asked)
{
    if (asked == ASKS_FOR_HELP)
        fputs(options_help, stdout);
    else
        printf("changelog-kafka (pg_changelog) %s\n", changelog_version());
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    inquiry asked = options_inquiry(argc, argv);
    changelog_error error;

    if (asked != ASKS_NOTHING)
        return answer(asked);
    notice_set_handler(print_notice);
    signal(SIGPIPE, SIG_IGN);
    if (execute(argc, argv, &error) == CHANGELOG_OK)
        return EXIT_SUCCESS;
    if (error.code == CL_ERROR_ARGUMENT && error.hint[0] == '\0')
        cl_hint(&error, "Try \"changelog-kafka --help\" for more information.");

    int status = notice_failure(&error);
    if (error.code == CHANGELOG_ERROR_INCOMPLETE || error.code == CHANGELOG_ERROR_ORDER)
        notice_hint("A position in Kafka overrides the subscriber's. To give it up, delete the "
                    "topic pg_changelog-position.PREFIX.");
    return status;
}
