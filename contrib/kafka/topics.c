#include "topics.h"

#include <search.h>
#include <stdlib.h>

#include "common/program/escape.h"
#include "common/program/notice.h"
#include "topic_name.h"

enum { REQUEST_MS = 5000 };

typedef struct known_topic {
    char *usual_name; /* what it is looked up by */
    topic found;
} known_topic;

typedef struct topic_request {
    const char *name;
    const char *other_name; /* if the first collides with a topic; may be NULL */
    const char *subject;
    bool is_position;
} topic_request;

changelog_status topics_open(topic_set *topics, producer *sender, const options *chosen,
                             changelog_error *error)
{
    rd_kafka_resp_err_t code;

    topics->sender = sender;
    topics->chosen = chosen;
    /* A long list may need more time than an outage should take to be noticed. */
    for (int patience = SLICE_MS;
         (code = rd_kafka_metadata(sender->client, true, NULL, &topics->existing, patience));) {
        CL_TRY(cluster_wait(sender->kafka, sender->client, error));
        if (code == RD_KAFKA_RESP_ERR__TIMED_OUT && patience < 30 * SLICE_MS)
            patience += SLICE_MS;
    }
    cluster_answered(sender->kafka);
    return CHANGELOG_OK;
}

static void free_known(void *pointer)
{
    known_topic *known = pointer;

    rd_kafka_topic_destroy(known->found.handle);
    free(known->found.name);
    free(known->found.subject);
    free(known->usual_name);
    free(known);
}

void topics_free(topic_set *topics)
{
    tdestroy(topics->tree, free_known);
    if (topics->existing)
        rd_kafka_metadata_destroy(topics->existing);
    cl_buffer_free(&topics->name);
    *topics = (topic_set){0};
}

static bool existed(const topic_set *topics, const char *name)
{
    for (int i = 0; i < topics->existing->topic_cnt; i++)
        if (strcmp(topics->existing->topics[i].topic, name) == 0)
            return true;
    return false;
}

static rd_kafka_resp_err_t ask_to_create(topic_set *topics, const char *name, bool is_position,
                                         cl_buffer *explanation)
{
    rd_kafka_t *client = topics->sender->client;
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client);
    rd_kafka_AdminOptions_t *how =
        rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    char unused[256];
    rd_kafka_NewTopic_t *request = allocated(rd_kafka_NewTopic_new(
        name, is_position ? 1 : topics->chosen->partitions, -1, unused, sizeof unused));

    if (is_position) {
        rd_kafka_NewTopic_set_config(request, "cleanup.policy", "compact");
        /* Only full segments are compacted. Confluent Cloud allows none below 50 MB. */
        rd_kafka_NewTopic_set_config(request, "segment.bytes", "52428800");
    }
    rd_kafka_AdminOptions_set_request_timeout(how, REQUEST_MS, unused, sizeof unused);
    rd_kafka_CreateTopics(client, &request, 1, how, replies);

    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1);
    rd_kafka_resp_err_t code = reply ? rd_kafka_event_error(reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply), &count);

        code = count > 0 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
        if (code && count > 0 && rd_kafka_topic_result_error_string(results[0]) != NULL)
            text_format(explanation, ": %s", rd_kafka_topic_result_error_string(results[0]));
    }
    rd_kafka_event_destroy(reply);
    rd_kafka_NewTopic_destroy(request);
    rd_kafka_AdminOptions_destroy(how);
    rd_kafka_queue_destroy(replies);
    return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

static changelog_status create(topic_set *topics, const topic_request *wanted, const char **name,
                               changelog_error *error)
{
    producer *sender = topics->sender;
    CL_AUTO(cl_buffer) explanation = {0};
    rd_kafka_resp_err_t code;

    for (; (code = ask_to_create(topics, *name, wanted->is_position, &explanation));
         explanation.size = 0) {
        if (code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION && wanted->other_name &&
            *name != wanted->other_name) {
            *name = wanted->other_name;
            notice_warning("%s goes to the topic %s, because Kafka takes %s for another topic",
                           wanted->subject, *name, wanted->name);
        } else if (error_is_passing(code)) {
            CL_TRY(cluster_wait(sender->kafka, sender->client, error));
        } else {
            cl_refuse(error, "could not create the topic %s for %s: %s%s", *name, wanted->subject,
                      rd_kafka_err2str(code), text_string(&explanation));
            return cl_hint(error, "Create it yourself%s, or allow this client to.",
                           wanted->is_position ? " with cleanup.policy=compact" : "");
        }
    }
    cluster_answered(sender->kafka);
    return CHANGELOG_OK;
}

/* Otherwise librdkafka would look for a new topic's leaders only at its next scan, in a second. */
static void find_leaders(rd_kafka_t *client, rd_kafka_topic_t *handle)
{
    bool found = false;

    for (int tries = 0; !found && tries < 20; tries++) {
        const struct rd_kafka_metadata *answer;

        if (rd_kafka_metadata(client, false, handle, &answer, SLICE_MS))
            return;
        found = answer->topic_cnt == 1 && !answer->topics[0].err;
        rd_kafka_metadata_destroy(answer);
        if (!found)
            rd_kafka_poll(client, 20);
    }
}

static int compare_known(const void *left, const void *right)
{
    return strcmp(((const known_topic *)left)->usual_name,
                  ((const known_topic *)right)->usual_name);
}

static topic *look_up(topic_set *topics, const char *name)
{
    known_topic **known =
        tfind(&(known_topic){.usual_name = (char *)name}, &topics->tree, compare_known);

    return known ? &(*known)->found : NULL;
}

static changelog_status add(topic_set *topics, const topic_request *wanted, topic **result,
                            changelog_error *error)
{
    bool had_other = wanted->other_name && existed(topics, wanted->other_name);
    const char *name = had_other ? wanted->other_name : wanted->name;

    if (!existed(topics, name))
        CL_TRY(create(topics, wanted, &name, error));

    rd_kafka_topic_t *handle = rd_kafka_topic_new(topics->sender->client, name, NULL);
    if (!handle)
        return cluster_failure("use a topic with these settings", rd_kafka_last_error(), NULL,
                               error);
    find_leaders(topics->sender->client, handle);

    known_topic *added = allocated(malloc(sizeof *added));
    added->usual_name = allocated(strdup(wanted->name));
    added->found = (topic){.name = allocated(strdup(name)),
                           .subject = allocated(strdup(wanted->subject)),
                           .handle = handle,
                           .owner = topics->sender,
                           .is_single = wanted->is_position};
    allocated(tsearch(added, &topics->tree, compare_known));
    *result = &added->found;
    return CHANGELOG_OK;
}

changelog_status topics_for_table(topic_set *topics, const changelog_table *table, topic **result,
                                  changelog_error *error)
{
    const char *schema = changelog_table_schema(table, CHANGELOG_REPORTED);
    const char *name = changelog_table_name(table, CHANGELOG_REPORTED);
    CL_AUTO(cl_buffer) other_name = {0};
    CL_AUTO(cl_buffer) subject = {0};

    topic_name_set(&topics->name, topics->chosen->messages.prefix, schema, name, false);
    *result = look_up(topics, topics->name.text);
    if (*result != NULL)
        return CHANGELOG_OK;
    topic_name_set(&other_name, topics->chosen->messages.prefix, schema, name, true);
    text_add(&subject, "table ");
    escape_qualified(&subject, schema, name);

    bool has_other = strcmp(other_name.text, topics->name.text) != 0;
    topic_request wanted = {topics->name.text, has_other ? other_name.text : NULL,
                            text_string(&subject), false};
    return add(topics, &wanted, result, error);
}

static changelog_status find_or_add(topic_set *topics, const char *first, const char *second,
                                    topic_request wanted, topic **result, changelog_error *error)
{
    topics->name.size = 0;
    text_format(&topics->name, "%s.%s", first, second);
    wanted.name = text_string(&topics->name);
    *result = look_up(topics, wanted.name);
    if (*result != NULL)
        return CHANGELOG_OK;
    return add(topics, &wanted, result, error);
}

changelog_status topics_for_events(topic_set *topics, const char *suffix, const char *subject,
                                   topic **result, changelog_error *error)
{
    return find_or_add(topics, topics->chosen->messages.prefix, suffix,
                       (topic_request){.subject = subject}, result, error);
}

/* The prefix comes last, so that a consumer of PREFIX.* does not get this topic. */
changelog_status topics_for_position(topic_set *topics, topic **result, changelog_error *error)
{
    return find_or_add(topics, "pg_changelog-position", topics->chosen->messages.prefix,
                       (topic_request){.subject = "the position", .is_position = true}, result,
                       error);
}
