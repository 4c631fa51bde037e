#include "settings.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/program/lines.h"

enum { QUEUE_KILOBYTES = 16384, SOCKET_TIMEOUT_MS = 45000 };

static const char *const defaults[][2] = {
    {"client.id", "changelog-kafka"},
    /* Java's, so that a key goes to the partition that Debezium gave it. */
    {"partitioner", "murmur2_random"},
    /* The most that a broker allows unless told otherwise. */
    {"transaction.timeout.ms", "900000"},
    {"queue.buffering.max.messages", "20000"},
    {"reconnect.backoff.max.ms", "2000"},
    /* A transaction is often refused once, while the broker finishes the one before it. */
    {"retry.backoff.ms", "20"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
};

static const char *next_string(const char *string)
{
    return string + strlen(string) + 1;
}

static void add_pair(cl_buffer *pairs, const char *name, const char *value)
{
    text_add_bytes(pairs, name, strlen(name) + 1);
    text_add_bytes(pairs, value, strlen(value) + 1);
}

/* `where` may be NULL. */
static changelog_status refuse_setting(const char *where, const char *reason,
                                       changelog_error *error)
{
    return cl_fail_argument(error, "%s%s%s", where ? where : "", where ? ": " : "", reason);
}

changelog_status settings_set(settings *all, const char *name, const char *value, const char *where,
                              changelog_error *error)
{
    rd_kafka_conf_t *judge = rd_kafka_conf_new();
    char reason[512];
    bool valid = rd_kafka_conf_set(judge, name, value, reason, sizeof reason) == RD_KAFKA_CONF_OK;

    rd_kafka_conf_destroy(judge);
    if (!valid) {
        refuse_setting(where, reason, error);
        return cl_hint(error, "Settings are those of librdkafka %s, which differ from Java's.",
                       rd_kafka_version_str());
    }
    add_pair(&all->pairs, name, value);
    return CHANGELOG_OK;
}

changelog_status settings_assign(settings *all, const char *assignment, const char *where,
                                 changelog_error *error)
{
    CL_AUTO(cl_buffer) copy = {0};

    text_format(&copy, "%s", assignment);

    char *name, *value;
    /* The text is not shown, because it may be a password. */
    if (!split_assignment(copy.text, &name, &value))
        return refuse_setting(where, "expected NAME=VALUE", error);
    return settings_set(all, name, value, where, error);
}

static changelog_status take_line(char *line, void *all, changelog_error *error)
{
    return settings_assign(all, line, NULL, error);
}

changelog_status settings_read(settings *all, const char *path, changelog_error *error)
{
    changelog_status status = lines_read(path, take_line, all, error);

    if (status == CHANGELOG_ERROR_IO)
        cl_hint(error, "Give --config a file of NAME=VALUE lines.");
    return status == CHANGELOG_OK ? status : cl_recode(error, CL_ERROR_ARGUMENT);
}

/*
 * Left unset, this would follow transaction.timeout.ms, and a dead broker would be waited for that
 * long. It may not exceed that, and outlasts the 30 s that a broker may take for a request.
 */
static void add_socket_timeout(const settings *given, cl_buffer *pairs)
{
    long transaction_ms = settings_number(given, "transaction.timeout.ms");

    text_format(pairs, "socket.timeout.ms%c%ld%c", '\0',
                transaction_ms < SOCKET_TIMEOUT_MS ? transaction_ms - 100 : SOCKET_TIMEOUT_MS,
                '\0');
}

/* It takes no compression but gzip. */
static bool is_event_hubs(const settings *given)
{
    static const char *const signs[] = {".servicebus.", "$ConnectionString"};

    for (size_t i = 0; i < CL_LENGTH(signs); i++)
        if (given->pairs.size > 0 &&
            memmem(given->pairs.text, given->pairs.size, signs[i], strlen(signs[i])))
            return true;
    return false;
}

void settings_complete(settings *all, const char *prefix)
{
    cl_buffer pairs = {0};

    for (size_t i = 0; i < CL_LENGTH(defaults); i++)
        add_pair(&pairs, defaults[i][0], defaults[i][1]);
    add_pair(&pairs, "compression.type", is_event_hubs(all) ? "gzip" : "lz4");
    text_format(&pairs, "transactional.id%cpg_changelog.%s%c", '\0', prefix, '\0');
    text_format(&pairs, "queue.buffering.max.kbytes%c%ld%c", '\0',
                QUEUE_KILOBYTES + settings_number(all, "message.max.bytes") / 1024, '\0');
    add_socket_timeout(all, &pairs);
    text_add_bytes(&pairs, all->pairs.text, all->pairs.size);
    cl_buffer_free(&all->pairs);
    all->pairs = pairs;
}

void settings_free(settings *all)
{
    cl_buffer_free(&all->pairs);
}

static void apply(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char unused[512]; /* settings_set has judged the user's */

    rd_kafka_conf_set(conf, name, value, unused, sizeof unused);
}

rd_kafka_conf_t *settings_make(const settings *all, rd_kafka_type_t client)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();

    for (size_t at = 0; at < all->pairs.size;) {
        const char *name = all->pairs.text + at;
        const char *value = next_string(name);

        if (client == RD_KAFKA_PRODUCER ||
            (strcmp(name, "transactional.id") != 0 && strcmp(name, "enable.idempotence") != 0))
            apply(conf, name, value);
        at = (size_t)(next_string(value) - all->pairs.text);
    }
    if (client == RD_KAFKA_PRODUCER) {
        apply(conf, "delivery.report.only.error", "false");
    } else {
        apply(conf, "isolation.level", "read_committed");
        apply(conf, "enable.partition.eof", "true");
        apply(conf, "auto.commit.enable", "false");
        apply(conf, "auto.offset.reset", "earliest");
        apply(conf, "fetch.wait.max.ms", "10");
    }
    return conf;
}

/* `value` is left alone where the setting has none. */
static void look_up(const settings *all, const char *name, char *value, size_t capacity)
{
    rd_kafka_conf_t *conf = settings_make(all, RD_KAFKA_PRODUCER);

    rd_kafka_conf_get(conf, name, value, &capacity);
    rd_kafka_conf_destroy(conf);
}

bool settings_has_brokers(const settings *all)
{
    char brokers[64] = "";

    look_up(all, "metadata.broker.list", brokers, sizeof brokers);
    return brokers[strspn(brokers, ", ")] != '\0';
}

long settings_number(const settings *all, const char *name)
{
    char number[32] = "";

    look_up(all, name, number, sizeof number);
    return strtol(number, NULL, 10);
}
