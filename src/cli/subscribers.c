/* `changelog subscribers`: lists a log's subscribers, and adds, moves, filters and removes them. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/output.h"
#include "common/program/escape.h"
#include "common/program/units.h"
#include "sink/range.h"
#include "sink/subscription.h"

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
    "A subscriber next reads what comes after its POINT: start (the default), end\n"
    "or latest, an LSN such as 0/1A2B3C8, or a time such as '2026-03-01 10:00'.\n"
    "The action filter replaces all of a subscriber's filters with those given.\n"
    "\n"
    "Filters:\n" FILTER_HELP;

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

    text_format(out, "%-*s  %-8s", name_width, state->name, state_name(state));
    if (!state->damaged)
        text_format(out, "  %-17s  %12" PRIu64 "  %4" PRId64 ":%02d:%02d",
                    lsn_text(state->position).text, state->lag_bytes, seconds / 3600,
                    (int)(seconds / 60 % 60), (int)(seconds % 60));
    for (const char *const *filter = state->filters; *filter != NULL; filter += 2) {
        text_add(out, "  ");
        escape_controls(out, filter[0], strlen(filter[0]));
        text_add_char(out, '=');
        escape_quoted(out, filter[1], strlen(filter[1]), '\'');
    }
    text_add_char(out, '\n');
}

static changelog_status list(subscription *own, const cl_point *point, changelog_error *error)
{
    const changelog_subscriber_state *state;
    size_t width = strlen("name");
    changelog_log *log;

    (void)point;
    CL_TRY(changelog_log_open(own->log, &log, error));
    for (size_t i = 0; (state = changelog_log_subscriber(log, i)) != NULL; i++)
        width = CL_MAX(width, strlen(state->name));
    text_format(output_buffer(), "%-*s  %-8s  %-17s  %12s  %10s  %s\n", (int)width, "name", "state",
                "position", "bytes behind", "waiting", "filters");
    for (size_t i = 0; (state = changelog_log_subscriber(log, i)) != NULL; i++)
        print_subscriber(state, (int)width);
    changelog_log_close(log);
    return CHANGELOG_OK;
}

static changelog_status move_to(subscription *own, uint64_t position, changelog_error *error)
{
    CL_TRY(changelog_subscriber_move(own->held, position, error));
    text_format(output_buffer(), "subscriber %s is at %s\n", own->name, lsn_text(position).text);
    return CHANGELOG_OK;
}

static changelog_status add(subscription *own, const cl_point *point, changelog_error *error)
{
    uint64_t position = 0;

    if (point->kind != CL_POINT_NONE)
        CL_TRY(point_find(point, own->log, &position, error));
    CL_TRY(subscription_take(own, CHANGELOG_CREATE, error));
    if (!changelog_subscriber_is_new(own->held))
        return cl_fail(error, CL_ERROR_REFUSED, "Use another name, or the actions move and filter.",
                       "log \"%s\" has a subscriber \"%s\" already", own->log, own->name);
    if (point->kind == CL_POINT_NONE)
        position = subscription_position(own);

    changelog_status status = move_to(own, position, error);
    if (status != CHANGELOG_OK)
        changelog_subscriber_remove(own->held, NULL);
    return status;
}

static changelog_status move(subscription *own, const cl_point *point, changelog_error *error)
{
    uint64_t position;

    CL_TRY(point_find(point, own->log, &position, error));
    CL_TRY(subscription_take(own, CHANGELOG_REPAIR, error));
    return move_to(own, position, error);
}

static changelog_status filter(subscription *own, const cl_point *point, changelog_error *error)
{
    (void)point;
    CL_TRY(subscription_take(own, 0, error));
    return changelog_subscriber_set_filters(own->held, filters_list(&own->filters).words, error);
}

static changelog_status forget(subscription *own, const cl_point *point, changelog_error *error)
{
    (void)point;
    return subscription_remove(own, error);
}

static const struct action {
    const char *name;
    const char *operands;
    int fewest;
    int most;
    bool takes_filters;
    changelog_status (*run)(subscription *own, const cl_point *point, changelog_error *error);
} actions[] = {
    {"list", "no more words", 0, 0, false, list},
    {"add", "a NAME, and perhaps a POINT", 1, 2, true, add},
    {"move", "a NAME and a POINT", 2, 2, false, move},
    {"filter", "a NAME", 1, 1, true, filter},
    {"remove", "a NAME", 1, 1, false, forget},
};

static const struct action *find_action(const char *name)
{
    for (size_t i = 0; i < CL_LENGTH(actions); i++)
        if (strcmp(actions[i].name, name) == 0)
            return &actions[i];
    return NULL;
}

/* The log's start is CL_POINT_NONE. */
static changelog_status read_point(char *word, cl_point *point, changelog_error *error)
{
    if (strcmp(word, "start") == 0 || strcmp(word, "end") == 0) {
        point->kind = strcmp(word, "end") == 0 ? CL_POINT_LATEST : CL_POINT_NONE;
    } else if (option_point(&(option_spec){.target = point}, word, error) != CHANGELOG_OK) {
        cl_prefix(error, "invalid value \"%s\" for POINT", word);
        return cl_recode(error, CL_ERROR_ARGUMENT);
    }
    if (point_is_inside_transaction(point))
        return cl_fail_argument(
            error, "a subscriber cannot stand inside a transaction: give an LSN without a SEQ");
    return CHANGELOG_OK;
}

static changelog_status execute_subscribers(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(subscription) own = {0};
    const option_spec table[] = {
        OPTION("log", 0, option_text, &own.log), FILTER_OPTIONS(&own.filters), {0}};
    cl_point point = {.kind = CL_POINT_NONE};
    char **words;

    CL_TRY(options_read(argc, argv, table, &words, error));
    /* As with `changelog cat`, the log may simply come first. */
    if (own.log == NULL && words[0] != NULL && find_action(words[0]) == NULL)
        own.log = *words++;
    if (own.log == NULL)
        return cl_fail_argument(error, "no log given: name its folder with --log");

    const struct action *action = find_action(words[0] != NULL ? words[0] : "list");
    int operands = words[0] != NULL ? (int)(argv + argc - words) - 1 : 0;
    if (action == NULL)
        return cl_fail_argument(
            error, "unknown action \"%s\": choose list, add, move, filter or remove", words[0]);
    if (operands < action->fewest || operands > action->most)
        return cl_fail_argument(error, "%s takes %s", action->name, action->operands);
    if (!action->takes_filters && !filters_are_empty(&own.filters))
        return cl_fail_argument(error, "%s takes no filters", action->name);
    own.name = operands > 0 ? words[1] : NULL;
    if (operands > 1)
        CL_TRY(read_point(words[2], &point, error));
    return action->run(&own, &point, error);
}

const command subscribers_command = {
    .name = "subscribers",
    .summary = "list, add, move and remove a log's subscribers",
    .help = subscribers_help,
    .execute = execute_subscribers,
};
