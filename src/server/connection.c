#include "server/connection.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/program/notice.h"

enum { OLDEST_SERVER = 140000, MOST_SETTINGS = 128, PATIENCE_MS = 60000 };

typedef struct settings {
    const char *names[MOST_SETTINGS];
    const char *values[MOST_SETTINGS];
    size_t count;
} settings;

static bool is_uri(const char *text)
{
    return strncmp(text, "postgresql://", 13) == 0 || strncmp(text, "postgres://", 11) == 0;
}

void server_address_take_dbname(server_address *address, char *value)
{
    free(address->dbname);
    address->dbname = allocated(strdup(value));
    if (strstr(value, "password") != NULL || (is_uri(value) && strchr(value, '@') != NULL))
        memset(value, '*', strlen(value));
}

void server_address_free(server_address *address)
{
    free(address->dbname);
    free(address->password);
    *address = (server_address){0};
}

/* An @ or / in a URI's password moves a part of it into another field, which errors quote. */
static bool splits_password(const char *uri)
{
    const char *rest = strstr(uri, "://") + 3;
    const char *first = rest + strcspn(rest, "@/");
    const char *later = *first ? strchr(first + 1, '@') : NULL;

    return later != NULL && memchr(rest, ':', (size_t)(first - rest)) != NULL &&
           memchr(first, '=', (size_t)(later - first)) == NULL;
}

/* libpq's own message would quote the string, or a part of it. */
static changelog_status check_dbname(const char *dbname, changelog_error *error)
{
    if (dbname == NULL || (strstr(dbname, "://") == NULL && strchr(dbname, '=') == NULL))
        return CHANGELOG_OK;

    PQconninfoOption *parsed = PQconninfoParse(dbname, NULL);
    bool valid = parsed != NULL && !(is_uri(dbname) && splits_password(dbname));
    PQconninfoFree(parsed);
    if (valid)
        return CHANGELOG_OK;
    cl_refuse(error, "invalid connection string (not shown, since it may hold a password)");
    return cl_hint(error, "Write \"host=HOST dbname=NAME\" with quotes around values that have "
                          "spaces, or postgresql://USER@HOST/NAME with special characters "
                          "percent-encoded.");
}

static void add_setting(settings *list, const char *name, const char *value)
{
    list->names[list->count] = name;
    list->values[list->count++] = value;
}

/* Later settings win, so the connection string overrides those before it, as in psql. */
static settings settings_for(const server_address *address, const char *replication,
                             const char *encoding)
{
    settings list = {0};

    add_setting(&list, "fallback_application_name", "changelog");
    add_setting(&list, "connect_timeout", getenv("PGCONNECT_TIMEOUT") ? NULL : "30");
    add_setting(&list, "keepalives_idle", "30");
    add_setting(&list, "keepalives_interval", "10");
    add_setting(&list, "tcp_user_timeout", "60000");
    add_setting(&list, "host", address->host);
    add_setting(&list, "port", address->port);
    add_setting(&list, "user", address->user);
    add_setting(&list, "dbname", address->dbname);
    add_setting(&list, "password", address->password);
    add_setting(&list, "replication", replication);
    add_setting(&list, "client_encoding", encoding);
    return list;
}

/* A new buffer, which is empty if the connection lacks the setting. */
static cl_buffer setting_of(PGconn *connection, const char *name)
{
    PQconninfoOption *options = allocated(PQconninfo(connection));
    cl_buffer value = {0};

    for (const PQconninfoOption *each = options; each->keyword != NULL; each++)
        if (strcmp(each->keyword, name) == 0 && each->val != NULL)
            text_add(&value, each->val);
    PQconninfoFree(options);
    return text_finish(&value);
}

static PGconn *connect_with(const server_address *address, const char *replication,
                            const char *encoding)
{
    settings list = settings_for(address, replication, encoding);

    return allocated(PQconnectdbParams(list.names, list.values, true));
}

static PGconn *open_connection(const server_address *address, server_mode mode)
{
    const char *replication = mode == SERVER_REPLICATION ? "database" : NULL;
    PGconn *connection = connect_with(address, replication, "UTF8");
    CL_AUTO(cl_buffer) asked = setting_of(connection, "replication");

    /* PgBouncer refuses any value, so this one is sent only to overrule the user's. */
    if (replication == NULL && asked.text[0] != '\0') {
        PQfinish(connection);
        replication = "false";
        connection = connect_with(address, replication, "UTF8");
    }

    const char *encoding = PQparameterStatus(connection, "server_encoding");
    if (encoding == NULL || strcmp(encoding, "SQL_ASCII") != 0)
        return connection;
    /* As UTF-8, the server would refuse to send the names in such a database. */
    PQfinish(connection);
    return connect_with(address, replication, "SQL_ASCII");
}

static bool may_ask(const server_address *address)
{
    return address->password == NULL && address->ask_password != NULL;
}

static void on_notice(void *unused, const PGresult *sent)
{
    const char *severity = PQresultErrorField(sent, PG_DIAG_SEVERITY_NONLOCALIZED);

    (void)unused;
    if (severity != NULL && strcmp(severity, "WARNING") == 0)
        notice_warning("%s", PQresultErrorField(sent, PG_DIAG_MESSAGE_PRIMARY));
}

/* The one timeout that a user can give, tcp_user_timeout, serves for a silent proxy too. */
static int64_t patience_of(PGconn *connection)
{
    CL_AUTO(cl_buffer) given = setting_of(connection, "tcp_user_timeout");
    int64_t patience = strtoll(given.text, NULL, 10);

    return patience > 0 ? patience : PATIENCE_MS;
}

/* A pooler may ignore the request for replication, and must not be left with our settings. */
static changelog_status prepare_wal_sender(session *db, changelog_error *error)
{
    CL_AUTO(cl_buffer) sql = {0};
    changelog_status status = server_run(db, error, "IDENTIFY_SYSTEM");

    if (session_failed_with(db, SYNTAX_ERROR))
        return cl_fail(error, CL_ERROR_REFUSED,
                       "Connect to the server itself, not through a pooler.",
                       "this connection takes no replication commands");
    CL_TRY(status);
    session_add_settings(db, "SET", &sql);
    /* Without a timeout, the server would keep the slot for a client that has lost its way. */
    return server_run(db, error,
                      "%sSELECT set_config('wal_sender_timeout', '1min', false) "
                      "WHERE current_setting('wal_sender_timeout') = '0'",
                      text_string(&sql));
}

static changelog_status prepare_session(session *db, changelog_error *error)
{
    AUTO_RESULT *process = NULL;

    if (PQstatus(db->connection) != CONNECTION_OK)
        return session_fail(db, NULL, error);
    if (PQserverVersion(db->connection) < OLDEST_SERVER)
        return cl_refuse(error, "the server is PostgreSQL %s, and 14 or later is needed",
                         PQparameterStatus(db->connection, "server_version"));
    PQsetNoticeReceiver(db->connection, on_notice, NULL);
    db->patience_ms = patience_of(db->connection);
    if (db->replication)
        CL_TRY(prepare_wal_sender(db, error));
    CL_TRY(server_query(db, &process, error,
                        "SELECT pg_backend_pid(), to_json(clock_timestamp()) #>> '{}'"));
    TEXT_COPY(db->seen_at, PQgetvalue(process, 0, 1));
    db->may_probe = true;
    /* A pooler tells its clients a process id of its own making. */
    if (result_number(process, 0, 0) != PQbackendPID(db->connection))
        return CHANGELOG_OK;
    db->pid = PQbackendPID(db->connection);
    /* This one cannot be made for a transaction, and a pooler's sessions are not ours to keep. */
    return server_run(db, error, "SET idle_session_timeout = 0");
}

changelog_status server_connect(server_address *address, server_mode mode, session **db,
                                changelog_error *error)
{
    *db = NULL;
    CL_TRY(check_dbname(address->dbname, error));
    if (address->asks_first && may_ask(address))
        address->password = allocated(strdup(address->ask_password()));

    PGconn *connection = open_connection(address, mode);
    if (PQconnectionNeedsPassword(connection) && may_ask(address)) {
        PQfinish(connection);
        address->password = allocated(strdup(address->ask_password()));
        connection = open_connection(address, mode);
    }
    *db = session_new(connection);
    (*db)->replication = mode == SERVER_REPLICATION;
    (*db)->shift = address->shift;

    changelog_status status = prepare_session(*db, error);
    if (status != CHANGELOG_OK)
        session_close(db);
    return status;
}

bool server_answers(const server_address *address)
{
    settings list = settings_for(address, NULL, "UTF8");
    PGPing answer = PQpingParams(list.names, list.values, true);

    return answer != PQPING_NO_RESPONSE && answer != PQPING_REJECT;
}

/* Of a list of hosts, only the one that the connection has reached. */
static settings settings_beside(PGconn *connection, const PQconninfoOption *options)
{
    CL_AUTO(cl_buffer) asked = setting_of(connection, "replication");
    settings list = {0};

    for (; options->keyword != NULL && list.count < MOST_SETTINGS / 2; options++)
        if (strcmp(options->keyword, "hostaddr") != 0)
            add_setting(&list, options->keyword, options->val);
    add_setting(&list, "host", PQhost(connection));
    add_setting(&list, "hostaddr", PQhostaddr(connection));
    add_setting(&list, "port", PQport(connection));
    add_setting(&list, "target_session_attrs", "any");
    add_setting(&list, "replication", asked.text[0] != '\0' ? "false" : NULL);
    return list;
}

changelog_status server_connect_beside(const session *first, int64_t timeout_ms, session **db,
                                       changelog_error *error)
{
    PQconninfoOption *options = allocated(PQconninfo(first->connection));
    settings list = settings_beside(first->connection, options);
    char seconds[24];

    snprintf(seconds, sizeof(seconds), "%lld", (long long)timeout_ms / 1000 + 1);
    add_setting(&list, "connect_timeout", seconds);
    *db = NULL;
    if (PQpingParams(list.names, list.values, false) != PQPING_NO_RESPONSE)
        *db = session_new(PQconnectdbParams(list.names, list.values, false));
    PQconninfoFree(options);
    if (*db == NULL)
        return CHANGELOG_END;
    (*db)->patience_ms = 2 * timeout_ms;
    if (PQstatus((*db)->connection) == CONNECTION_OK)
        return CHANGELOG_OK;
    session_fail(*db, NULL, error);
    session_close(db);
    return error->code;
}
