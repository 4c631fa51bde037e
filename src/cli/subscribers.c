/* `changelog subscribers`: lists a log's subscribers, and adds, moves, filters and removes them. */
#include <inttypes.h>

#include "bound.h"
#include "common/program/escape.h"
#include "output.h"
#include "report.h"
#include "subscription.h"

static const char subscribers_help[] =
    "changelog subscribers manages the named positions in a log.\n"
    "\n"
    "Usage:\n"
    "  changelog subscribers --log=DIR [list]\n"
    "  changelog subscribers --log=DIR add NAME [POINT] [FILTER]...\n"
    "  changelog subscribers --log=DIR move NAME POINT\n"
    "  changelog subscribers --log=DIR filter NAME [FILTER]...\n"
    "  changelog subscribers --log=DIR remove NAME\n"
    "\n"
    "A subscriber next reads what comes after its POINT: start (the default), end,\n"
    "an LSN such as 0/1A2B3C8, or a time such as '2026-03-01 10:00' or '1 hour ago'.\n"
    "The action filter replaces all of a subscriber's filters with those given.\n"
    "\n"
    "Filters:\n" FILTER_HELP;

enum { OPTION_LOG = OPTION_AFTER_FILTERS };

typedef struct request {
    const char *log;
    const char *name;
    const char *point;
    filters filters;
    changelog_subscriber *subscriber;
} request;

static const char *state_name(const changelog_subscriber_state *state)
{
    if (state->damaged)
        return "damaged";
    if (state->fell_off)
        return "fell-off";
    return state->active ? "active" : "idle";
}

static void print_subscriber(const changelog_subscriber_state *state, int name_width)
{
    int64_t seconds = state->lag_micros / 1000000;
    cl_buffer *out = output_buffer();
    char position[18];

    text_format(out, "%-*s  %-8s", name_width, state->name, state_name(state));
    changelog_lsn_text(state->position, position, sizeof(position));
    if (!state->damaged)
        text_format(out, "  %-17s  %12" PRIu64 "  %4" PRId64 ":%02d:%02d", position,
                    state->lag_bytes, seconds / 3600, (int)(seconds / 60 % 60),
                    (int)(seconds % 60));
    for (const char *const *filter = state->filters; *filter != NULL; filter += 2) {
        text_add(out, "  ");
        escape_controls(out, filter[0], strlen(filter[0]));
        text_add_char(out, '=');
        escape_quoted(out, filter[1], strlen(filter[1]), '\'');
    }
    text_add_char(out, '\n');
}

static int list(request *asked)
{
    const changelog_subscriber_state *state;
    size_t width = strlen("name");
    changelog_error error;
    changelog_log *log;

    if (changelog_log_open(asked->log, &log, &error) < 0)
        return report_failure(&error);
    for (size_t i = 0; (state = changelog_log_subscriber(log, i)) != NULL; i++)
        width = strlen(state->name) > width ? strlen(state->name) : width;
    text_format(output_buffer(), "%-*s  %-8s  %-17s  %12s  %10s  %s\n", (int)width, "name", "state",
                "position", "bytes behind", "waiting", "filters");
    for (size_t i = 0; (state = changelog_log_subscriber(log, i)) != NULL; i++)
        print_subscriber(state, (int)width);
    changelog_log_close(log);
    return EXIT_SUCCESS;
}

static int find_point(const request *asked, uint64_t *position)
{
    bool is_start = strcmp(asked->point, "start") == 0;
    bool is_end = strcmp(asked->point, "end") == 0;
    changelog_status status = CHANGELOG_OK;
    cl_point point = {CL_POINT_NONE, 0, 0, 0};
    changelog_error error;
    changelog_log *log;

    if (!is_start && !is_end && !bound_parse("POINT", asked->point, &point))
        return EXIT_USAGE;
    if (point.kind == CL_POINT_POSITION && point.seq != CL_LAST_SEQ)
        return report_usage("subscribers", "a subscriber cannot stand inside a transaction: give "
                                           "an LSN without a SEQ");
    if (changelog_log_open(asked->log, &log, &error) < 0)
        return report_failure(&error);

    uint64_t last = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_LAST_LSN);
    uint64_t complete = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_COMPLETE);
    *position = point.lsn;
    if (is_start)
        *position = (uint64_t)changelog_log_get(log, CHANGELOG_LOG_START);
    else if (point.kind == CL_POINT_TIME)
        status = changelog_log_find_time(log, point.micros + 1, position, &error);
    else if (is_end || (point.lsn > last && point.lsn <= complete))
        *position = last;
    changelog_log_close(log);
    return status < 0 ? report_failure(&error) : EXIT_SUCCESS;
}

static int open_subscriber(request *asked, unsigned flags)
{
    return subscriber_open(asked->log, asked->name, flags, &asked->filters, &asked->subscriber);
}

static int move_to(request *asked, uint64_t position)
{
    changelog_error error;

    if (changelog_subscriber_move(asked->subscriber, position, &error) < 0)
        return report_failure(&error);
    text_format(output_buffer(), "subscriber %s is at ", asked->name);
    text_add_lsn(output_buffer(), position);
    text_add_char(output_buffer(), '\n');
    return EXIT_SUCCESS;
}

static int add(request *asked)
{
    uint64_t position = 0;
    int status = asked->point != NULL ? find_point(asked, &position) : EXIT_SUCCESS;

    if (status != EXIT_SUCCESS || (status = open_subscriber(asked, CHANGELOG_CREATE)) != 0)
        return status;
    if (!changelog_subscriber_is_new(asked->subscriber)) {
        notice_error("log \"%s\" has a subscriber \"%s\" already", asked->log, asked->name);
        notice_hint("Use another name, or the actions move and filter.");
        return EXIT_FAILURE;
    }
    if (asked->point == NULL)
        position = changelog_subscriber_position(asked->subscriber);
    status = move_to(asked, position);
    if (status != EXIT_SUCCESS)
        changelog_subscriber_remove(asked->subscriber, NULL);
    return status;
}

static int move(request *asked)
{
    uint64_t position = 0;
    int status = find_point(asked, &position);

    if (status == EXIT_SUCCESS)
        status = open_subscriber(asked, CHANGELOG_REPAIR);
    return status == EXIT_SUCCESS ? move_to(asked, position) : status;
}

static int filter(request *asked)
{
    int status = open_subscriber(asked, 0);

    return status == EXIT_SUCCESS ? filters_store(&asked->filters, asked->subscriber) : status;
}

static int remove_subscriber(request *asked)
{
    int status = open_subscriber(asked, CHANGELOG_REPAIR);
    changelog_error error;

    if (status == EXIT_SUCCESS && changelog_subscriber_remove(asked->subscriber, &error) < 0)
        return report_failure(&error);
    return status;
}

static const struct action {
    const char *name;
    const char *operands;
    int fewest;
    int most;
    bool takes_filters;
    int (*run)(request *asked);
} actions[] = {
    {"list", "no more words", 0, 0, false, list},
    {"add", "a NAME, and perhaps a POINT", 1, 2, true, add},
    {"move", "a NAME and a POINT", 2, 2, false, move},
    {"filter", "a NAME", 1, 1, true, filter},
    {"remove", "a NAME", 1, 1, false, remove_subscriber},
};

static const struct action *find_action(const char *name)
{
    for (size_t i = 0; i < CL_LENGTH(actions); i++)
        if (strcmp(actions[i].name, name) == 0)
            return &actions[i];
    return NULL;
}

static int run_action(request *asked, int count, char **words)
{
    /* As with `changelog cat`, the log may simply come first. */
    if (asked->log == NULL && count > 0 && find_action(words[0]) == NULL) {
        asked->log = *words++;
        count--;
    }
    if (asked->log == NULL)
        return report_usage("subscribers", "no log given: name its folder with --log");

    const struct action *action = find_action(count > 0 ? words[0] : "list");
    int operands = count > 0 ? count - 1 : 0;
    if (action == NULL)
        return report_usage("subscribers",
                            "unknown action \"%s\": choose list, add, move, filter or remove",
                            words[0]);
    if (operands < action->fewest || operands > action->most)
        return report_usage("subscribers", "%s takes %s", action->name, action->operands);
    if (!action->takes_filters && !filters_are_empty(&asked->filters))
        return report_usage("subscribers", "%s takes no filters", action->name);
    asked->name = operands > 0 ? words[1] : NULL;
    asked->point = operands > 1 ? words[2] : NULL;
    return action->run(asked);
}

static int run_subscribers(int argc, char **argv)
{
    static const struct option options[] = {
        {"log", required_argument, NULL, OPTION_LOG}, FILTER_LONG_OPTIONS, {0}};
    int status = EXIT_SUCCESS;
    request asked = {0};
    int option;

    while (status == EXIT_SUCCESS &&
           (option = command_next_option(argc, argv, ":" FILTER_LETTERS, options)) != OPTION_END) {
        if (option == OPTION_LOG)
            asked.log = optarg;
        else
            status = filters_add(&asked.filters, option, optarg);
    }
    if (status == EXIT_SUCCESS)
        status = run_action(&asked, argc - optind, argv + optind);
    changelog_subscriber_close(asked.subscriber);
    filters_free(&asked.filters);
    return status;
}

const command subscribers_command = {
    .name = "subscribers",
    .summary = "list, add, move and remove a log's subscribers",
    .help = subscribers_help,
    .run = run_subscribers,
};
