#include "cluster.h"

#include <stdio.h>
#include <syslog.h>

#include "common/program/notice.h"
#include "common/program/wait.h"

enum { QUIET_MS = 3000, REMINDER_MS = 60000 };

/* This runs on librdkafka's threads. Errors reach us in other ways; -X debug=... is shown. */
static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *text)
{
    (void)client;
    if (level == LOG_DEBUG)
        notice("debug", "%s: %s", facility, text);
}

static void on_error(rd_kafka_t *client, int code, const char *reason, void *opaque)
{
    cluster *kafka = opaque;

    (void)client;
    if (kafka->refused || (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && kafka->trouble[0]))
        return;
    snprintf(kafka->trouble, sizeof kafka->trouble, "%s", reason);
    /* A broker that goes down during the handshake gives this code too. */
    kafka->refused = code == RD_KAFKA_RESP_ERR__AUTHENTICATION &&
                     !strstr(reason, rd_kafka_err2str(RD_KAFKA_RESP_ERR__TRANSPORT)) &&
                     !strstr(reason, rd_kafka_err2str(RD_KAFKA_RESP_ERR__TIMED_OUT));
}

changelog_status cluster_connect(cluster *kafka, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                                 rd_kafka_t **client, changelog_error *error)
{
    char reason[512];

    rd_kafka_conf_set_opaque(conf, kafka);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    *client = rd_kafka_new(type, conf, reason, sizeof reason);
    if (*client != NULL)
        return CHANGELOG_OK;
    rd_kafka_conf_destroy(conf);
    return cl_fail(error, CL_ERROR_REFUSED, "Correct the settings given with -X or --config.",
                   "could not set up the Kafka client: %s", reason);
}

changelog_status cluster_wait(cluster *kafka, rd_kafka_t *client, changelog_error *error)
{
    rd_kafka_poll(client, 20);

    int64_t now = clock_ms();
    if (kafka->refused)
        return cl_fail(error, CL_ERROR_REFUSED, "Check security.protocol and the sasl settings.",
                       "Kafka refused the login: %s", kafka->trouble);
    if (!kafka->waiting_since)
        kafka->waiting_since = now;
    if (now - kafka->waiting_since < QUIET_MS)
        return CHANGELOG_OK;
    CL_TRY(stop_check(error));
    if (kafka->warned_at && now - kafka->warned_at < REMINDER_MS)
        return CHANGELOG_OK;

    changelog_error cause;
    cl_fail_transient(&cause, "waiting for Kafka, while the log keeps the changes: %s",
                      kafka->trouble[0] ? kafka->trouble : "the brokers have not answered yet");
    notice_warning("%s", cause.message);
    sink_report_wait(kafka->owner, &cause);
    kafka->outages += !kafka->warned_at;
    kafka->warned_at = now;
    return CHANGELOG_OK;
}

void cluster_answered(cluster *kafka)
{
    if (kafka->warned_at) {
        notice_info("Kafka answers again, after %d s",
                    (int)((clock_ms() - kafka->waiting_since) / 1000));
        sink_report_wait(kafka->owner, NULL);
    }
    kafka->waiting_since = kafka->warned_at = 0;
    kafka->trouble[0] = '\0';
    kafka->refused = false;
}

bool error_is_passing(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR__INCONSISTENT:
    case RD_KAFKA_RESP_ERR__STATE:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
        return true;
    default:
        return false;
    }
}

static const char *hint_for(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
        return "Set -X transaction.timeout.ms to at most the broker's transaction.max.timeout.ms.";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        return "It needs Write on the topics PREFIX.* and on the transactional id "
               "pg_changelog.PREFIX, and Read and Write on the topic pg_changelog-position.PREFIX.";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
        return "A compacted topic refuses messages without a key: use --no-truncates, and "
               "cleanup.policy=delete for a table that has no key.";
    default:
        return "Nothing was skipped. Remove the cause and start again; -X debug=eos,msg says more.";
    }
}

changelog_status cluster_failure(const char *action, rd_kafka_resp_err_t code, const char *detail,
                                 changelog_error *error)
{
    if (!detail)
        detail = rd_kafka_err2str(code);
    if (error_is_passing(code))
        return cl_fail_transient(error, "could not %s: %s", action, detail);
    return cl_fail(error, CL_ERROR_REFUSED, hint_for(code), "could not %s: %s", action, detail);
}
