#include "options.h"

const char options_help[] =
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
    "      --schemas               debezium: with schemas, as Kafka Connect needs them\n"
    "      --no-truncates          leave out truncates, which a compacted topic refuses\n"
    "\n"
    "Selection options, which the subscriber remembers:\n" FILTER_HELP;

enum { LONGEST_PREFIX = 90, MOST_PARTITIONS = 100000 };

static changelog_status option_format(const option_spec *option, char *value,
                                      changelog_error *error)
{
    static const char *const names[] = {"debezium", "jsonl", NULL};
    int index;

    CL_TRY(option_word(value, names, &index, error));
    *(value_format *)option->target = (value_format)index;
    return CHANGELOG_OK;
}

static changelog_status option_decimals(const option_spec *option, char *value,
                                        changelog_error *error)
{
    static const char *const names[] = {"precise", "string", NULL};
    int index;

    CL_TRY(option_word(value, names, &index, error));
    *(bool *)option->target = index == 1;
    return CHANGELOG_OK;
}

static changelog_status option_prefix(const option_spec *option, char *value,
                                      changelog_error *error)
{
    size_t size =
        strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-");

    if (size == 0 || size > LONGEST_PREFIX || value[size] != '\0')
        return cl_fail_argument(
            error, "invalid topic prefix \"%s\": use 1 to %d ASCII letters, digits, _, - and .",
            value, LONGEST_PREFIX);
    return option_text(option, value, error);
}

static changelog_status option_partitions(const option_spec *option, char *value,
                                          changelog_error *error)
{
    return option_number(value, 1, MOST_PARTITIONS, option->target, error);
}

static changelog_status option_setting(const option_spec *option, char *value,
                                       changelog_error *error)
{
    if (option->letter == 'b')
        return settings_set(option->target, "bootstrap.servers", value, "--brokers", error);
    if (option->letter == 'X')
        return settings_assign(option->target, value, "-X", error);
    return settings_read(option->target, value, error);
}

changelog_status options_parse(options *chosen, subscription *feed, int argc, char **argv,
                               changelog_error *error)
{
    const option_spec table[] = {
        OPTION("log", 0, option_text, &feed->log),
        OPTION("subscriber", 0, option_text, &feed->name),
        OPTION_FLAG("once", 0, &chosen->once),
        OPTION("brokers", 'b', option_setting, &chosen->kafka),
        OPTION(NULL, 'X', option_setting, &chosen->kafka),
        OPTION("config", 0, option_setting, &chosen->kafka),
        OPTION("topic-prefix", 0, option_prefix, &chosen->messages.prefix),
        OPTION("partitions", 0, option_partitions, &chosen->partitions),
        OPTION("format", 'F', option_format, &chosen->messages.format),
        OPTION("decimals", 0, option_decimals, &chosen->messages.decimal_strings),
        OPTION_FLAG("schemas", 0, &chosen->messages.schemas),
        OPTION_FLAG("no-truncates", 0, &chosen->messages.no_truncates),
        FILTER_OPTIONS(&feed->filters),
        {0},
    };
    char **operands;

    chosen->messages.prefix = "changelog";
    chosen->partitions = -1;
    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "unexpected argument \"%s\"", operands[0]);
    if (feed->log == NULL)
        return cl_fail_argument(error, "no log given: use --log DIR");
    if (!settings_has_brokers(&chosen->kafka))
        return cl_fail_argument(error, "no brokers given: use --brokers HOST:PORT");
    if (chosen->messages.decimal_strings && chosen->messages.format != FORMAT_DEBEZIUM)
        return cl_fail_argument(error, "--decimals applies only to --format debezium");
    if (chosen->messages.schemas && chosen->messages.format != FORMAT_DEBEZIUM)
        return cl_fail_argument(error, "--schemas applies only to --format debezium");
    text_format(&chosen->usual_subscriber, "kafka-%s", chosen->messages.prefix);
    if (feed->name == NULL || *feed->name == '\0')
        feed->name = chosen->usual_subscriber.text;
    settings_complete(&chosen->kafka, chosen->messages.prefix);
    return CHANGELOG_OK;
}

void options_free(options *chosen)
{
    cl_buffer_free(&chosen->usual_subscriber);
    settings_free(&chosen->kafka);
}
