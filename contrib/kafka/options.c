#include "options.h"

#include <strings.h>

#include "command.h"
#include "output.h"
#include "report.h"

static const char help[] =
    "changelog-kafka sends the changes in a log to Kafka, exactly once.\n"
    "\n"
    "Usage:\n"
    "  changelog-kafka --log DIR --brokers LIST [OPTION]...\n"
    "\n"
    "Options:\n"
    "      --log=DIR               the log that changelog capture writes\n"
    "      --subscriber=NAME       its subscriber; the default is kafka-PREFIX\n"
    "      --once                  stop after what the log holds now\n"
    "  -V, --version               show the version, then exit\n"
    "  -?, --help                  show this help, then exit\n"
    "\n"
    "Kafka options:\n"
    "  -b, --brokers=LIST          HOST:PORT, ...\n"
    "  -X NAME=VALUE               a librdkafka setting, such as security.protocol=SSL\n"
    "      --config=FILE           such settings, one on each line\n"
    "      --topic-prefix=PREFIX   topics are PREFIX.schema.table; the default is changelog\n"
    "      --partitions=N          for topics that it creates; the default is the broker's\n"
    "\n"
    "Message options:\n"
    "  -F, --format=FORMAT         debezium (the default) or jsonl\n"
    "      --decimals=FORM         debezium: precise (the default) or string\n"
    "      --no-truncates          leave out truncates, which a compacted topic refuses\n"
    "\n"
    "Selection options, which the subscriber remembers:\n"
    "  -t, --tables=LIST           only these tables: 'orders, sales.*'\n"
    "  -T, --exclude-tables=LIST   not these tables\n"
    "      --exclude-columns=LIST  not these columns: 'users(password, ssn)'\n"
    "      --watch-columns=LIST    only updates that may touch 'orders(status, total)'\n"
    "      --no-messages           no logical messages\n";

enum { TABLES, EXCLUDE_TABLES, EXCLUDE_COLUMNS, WATCH_COLUMNS, MESSAGES };
const char *const filter_names[FILTER_COUNT] = {"tables", "exclude-tables", "exclude-columns",
                                                "watch-columns", "messages"};

enum { LONGEST_PREFIX = 90, MOST_PARTITIONS = 100000 };

enum {
    OPTION_LOG = OPTION_FIRST_LONG,
    OPTION_SUBSCRIBER,
    OPTION_ONCE,
    OPTION_CONFIG,
    OPTION_PREFIX,
    OPTION_PARTITIONS,
    OPTION_DECIMALS,
    OPTION_NO_TRUNCATES,
    OPTION_EXCLUDE_COLUMNS,
    OPTION_WATCH_COLUMNS,
    OPTION_NO_MESSAGES
};

static const struct option long_options[] = {
    {"log", required_argument, NULL, OPTION_LOG},
    {"subscriber", required_argument, NULL, OPTION_SUBSCRIBER},
    {"once", no_argument, NULL, OPTION_ONCE},
    {"brokers", required_argument, NULL, 'b'},
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"topic-prefix", required_argument, NULL, OPTION_PREFIX},
    {"partitions", required_argument, NULL, OPTION_PARTITIONS},
    {"format", required_argument, NULL, 'F'},
    {"decimals", required_argument, NULL, OPTION_DECIMALS},
    {"no-truncates", no_argument, NULL, OPTION_NO_TRUNCATES},
    {"tables", required_argument, NULL, 't'},
    {"exclude-tables", required_argument, NULL, 'T'},
    {"exclude-columns", required_argument, NULL, OPTION_EXCLUDE_COLUMNS},
    {"watch-columns", required_argument, NULL, OPTION_WATCH_COLUMNS},
    {"no-messages", no_argument, NULL, OPTION_NO_MESSAGES},
    {0},
};

static bool choose(const char *option, const char *value, const char *usual, const char *other,
                   bool *is_other)
{
    *is_other = strcasecmp(value, other) == 0;
    if (*is_other || strcasecmp(value, usual) == 0)
        return true;
    report_usage(NULL, "invalid value \"%s\" for %s: choose %s or %s", value, option, usual, other);
    return false;
}

static bool set_prefix(options *chosen, const char *prefix)
{
    size_t size =
        strspn(prefix, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");

    chosen->prefix = prefix;
    if (size > 0 && size <= LONGEST_PREFIX && prefix[size] == '\0')
        return true;
    report_usage(NULL, "invalid topic prefix \"%s\": use 1 to %d ASCII letters, digits, _, - and .",
                 prefix, LONGEST_PREFIX);
    return false;
}

static bool set_partitions(options *chosen, const char *value)
{
    char *end;
    long count = strtol(value, &end, 10);

    chosen->partitions = (int)count;
    if (*end == '\0' && count >= 1 && count <= MOST_PARTITIONS)
        return true;
    report_usage(NULL, "invalid value \"%s\" for --partitions: give a number from 1 to %d", value,
                 MOST_PARTITIONS);
    return false;
}

/* A repeated option adds to its list. A reader judges it, so that a mistake costs no connection. */
static bool extend_filter(options *chosen, int filter, const char *items)
{
    changelog_reader *judge = allocated(changelog_reader_new());
    cl_buffer *list = &chosen->filters[filter];
    changelog_error error;

    text_format(list, "%s%s", list->size > 0 ? ", " : "", items);

    bool valid = changelog_reader_set(judge, filter_names[filter], text_string(list), &error) ==
                 CHANGELOG_OK;
    if (!valid)
        report_failure(&error);
    changelog_reader_free(judge);
    return valid;
}

static bool apply_option(options *chosen, int option, const char *value)
{
    bool valid = true, is_jsonl;

    switch (option) {
    case OPTION_LOG:
        chosen->log = value;
        break;
    case OPTION_SUBSCRIBER:
        chosen->subscriber.size = 0;
        text_add(&chosen->subscriber, value);
        break;
    case OPTION_ONCE:
        chosen->once = true;
        break;
    case 'b':
        return settings_set(&chosen->kafka, "bootstrap.servers", value, "--brokers");
    case 'X':
        return settings_assign(&chosen->kafka, value, "-X");
    case OPTION_CONFIG:
        return settings_read(&chosen->kafka, value);
    case OPTION_PREFIX:
        return set_prefix(chosen, value);
    case OPTION_PARTITIONS:
        return set_partitions(chosen, value);
    case 'F':
        valid = choose("--format", value, "debezium", "jsonl", &is_jsonl);
        chosen->format = is_jsonl ? FORMAT_JSONL : FORMAT_DEBEZIUM;
        break;
    case OPTION_DECIMALS:
        return choose("--decimals", value, "precise", "string", &chosen->decimal_strings);
    case OPTION_NO_TRUNCATES:
        chosen->no_truncates = true;
        break;
    case 't':
        return extend_filter(chosen, TABLES, value);
    case 'T':
        return extend_filter(chosen, EXCLUDE_TABLES, value);
    case OPTION_EXCLUDE_COLUMNS:
        return extend_filter(chosen, EXCLUDE_COLUMNS, value);
    case OPTION_WATCH_COLUMNS:
        return extend_filter(chosen, WATCH_COLUMNS, value);
    case OPTION_NO_MESSAGES:
        return chosen->filters[MESSAGES].size > 0 || extend_filter(chosen, MESSAGES, "off");
    default:
        return false;
    }
    return valid;
}

static bool answer_question(const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-?") == 0)
        text_add(output_buffer(), help);
    else if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        text_format(output_buffer(), "changelog-kafka (pg_changelog) %s\n", changelog_version());
    return output_buffer()->size > 0;
}

static int complete(options *chosen)
{
    if (!chosen->log)
        return report_usage(NULL, "no log given: use --log DIR");
    if (!settings_has_brokers(&chosen->kafka))
        return report_usage(NULL, "no brokers given: use --brokers HOST:PORT");
    if (chosen->decimal_strings && chosen->format != FORMAT_DEBEZIUM)
        return report_usage(NULL, "--decimals applies only to --format debezium");
    if (chosen->subscriber.size == 0)
        text_format(&chosen->subscriber, "kafka-%s", chosen->prefix);
    text_string(&chosen->subscriber);
    settings_complete(&chosen->kafka, chosen->prefix);
    return OPTIONS_RUN;
}

int options_parse(options *chosen, int argc, char **argv)
{
    int option;

    for (int i = 1; i < argc; i++)
        if (answer_question(argv[i]))
            return EXIT_SUCCESS;

    chosen->prefix = "changelog";
    chosen->partitions = -1;
    argv[0] = NULL; /* command_next_option would take it for the name of a subcommand */
    while ((option = command_next_option(argc, argv, ":b:X:F:t:T:", long_options)) != OPTION_END)
        if (!apply_option(chosen, option, optarg))
            return EXIT_USAGE;
    if (optind < argc)
        return report_usage(NULL, "unexpected argument \"%s\"", argv[optind]);
    return complete(chosen);
}

void options_free(options *chosen)
{
    for (size_t i = 0; i < FILTER_COUNT; i++)
        cl_buffer_free(&chosen->filters[i]);
    cl_buffer_free(&chosen->subscriber);
    settings_free(&chosen->kafka);
}
