#include "server/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report.h"
#include "server/query.h"
#include "server/session.h"

enum { OLDEST_SERVER = 140000, MOST_SETTINGS = 128, PATIENCE_MS = 60000 };

#define SYNTAX_ERROR "42601"

typedef struct settings {
    const char *names[MOST_SETTINGS];
    const char *values[MOST_SETTINGS];
    size_t count;
} settings;

static bool is_uri(const char *text)
{
    return strncmp(text, "postgresql://", 13) == 0 || strncmp(text, "postgres://", 11) == 0;
}

static void take_dbname(server_address *address, char *value)
{
    free(address->dbname);
    address->dbname = allocated(strdup(value));
    if (strstr(value, "password") != NULL || (is_uri(value) && strchr(value, '@') != NULL))
        memset(value, '*', strlen(value));
}

bool server_address_option(server_address *address, int option, char *value)
{
    switch (option) {
    case 'd':
        take_dbname(address, value);
        return true;
    case 'h':
        address->host = value;
        return true;
    case 'p':
        address->port = value;
        return true;
    case 'U':
        address->user = value;
        return true;
    case 'w':
    case 'W':
        address->never_prompt = option == 'w';
        address->always_prompt = option == 'W';
        return true;
    default:
        return false;
    }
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
static bool check_dbname(const char *dbname, problem *failure)
{
    if (dbname == NULL ||
        (!is_uri(dbname) && strstr(dbname, "://") == NULL && !strchr(dbname, '=')))
        return true;

    PQconninfoOption *parsed = PQconninfoParse(dbname, NULL);
    bool valid = parsed != NULL && !(is_uri(dbname) && splits_password(dbname));
    PQconninfoFree(parsed);
    if (valid)
        return true;
    problem_set(failure, "invalid connection string (not shown, since it may hold a password)");
    return problem_hint(failure, "Write \"host=HOST dbname=NAME\" with quotes around values that "
                                 "have spaces, or postgresql://USER@HOST/NAME with special "
                                 "characters percent-encoded.");
}

static void add_setting(settings *list, const char *name, const char *value)
{
    list->names[list->count] = name;
    list->values[list->count++] = value;
}

/* Later settings win, so the connection string overrides those before it, as in psql. */
static settings settings_for(const server_address *address, server_mode mode, const char *encoding)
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
    add_setting(&list, "replication", mode == SERVER_REPLICATION ? "database" : "false");
    add_setting(&list, "client_encoding", encoding);
    return list;
}

static PGconn *open_connection(const server_address *address, server_mode mode)
{
    settings list = settings_for(address, mode, "UTF8");
    PGconn *connection = allocated(PQconnectdbParams(list.names, list.values, true));
    const char *encoding = PQparameterStatus(connection, "server_encoding");

    if (encoding == NULL || strcmp(encoding, "SQL_ASCII") != 0)
        return connection;
    /* As UTF-8, the server would refuse to send the names in such a database. */
    PQfinish(connection);
    list = settings_for(address, mode, "SQL_ASCII");
    return allocated(PQconnectdbParams(list.names, list.values, true));
}

static bool prompt_for_password(server_address *address)
{
    if (address->password != NULL || address->never_prompt ||
        !(address->always_prompt || isatty(STDIN_FILENO)))
        return false;

    const char *typed = getpass("Password: ");
    address->password = allocated(strdup(typed ? typed : ""));
    return true;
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
    PQconninfoOption *options = allocated(PQconninfo(connection));
    int64_t patience = 0;

    for (const PQconninfoOption *each = options; each->keyword != NULL; each++)
        if (strcmp(each->keyword, "tcp_user_timeout") == 0 && each->val != NULL)
            patience = strtoll(each->val, NULL, 10);
    PQconninfoFree(options);
    return patience > 0 ? patience : PATIENCE_MS;
}

/* A pooler may ignore the request for replication, and must not be left with our settings. */
static bool prepare_wal_sender(PGconn *connection, problem *failure)
{
    cl_buffer sql = {0};

    if (!server_run(connection, failure, "IDENTIFY_SYSTEM")) {
        if (!problem_is(failure, SYNTAX_ERROR))
            return false;
        problem_set(failure, "this connection takes no replication commands");
        return problem_hint(failure, "Connect to the server itself, not through a pooler.");
    }
    session_add_settings(connection, "SET", &sql);
    /* Without a timeout, the server would keep the slot for a client that has lost its way. */
    bool prepared = server_run(connection, failure,
                               "%sSELECT set_config('wal_sender_timeout', '1min', false) "
                               "WHERE current_setting('wal_sender_timeout') = '0'",
                               text_string(&sql));
    cl_buffer_free(&sql);
    return prepared;
}

/* A pooler tells its clients a process id of its own making. */
static bool identify_process(PGconn *connection, session *state, problem *failure)
{
    PGresult *found = server_query(connection, failure,
                                   "SELECT pg_backend_pid(), to_json(clock_timestamp()) #>> '{}'");

    if (found == NULL)
        return false;
    if (result_number(found, 0, 0) == PQbackendPID(connection))
        state->pid = PQbackendPID(connection);
    snprintf(state->seen_at, sizeof(state->seen_at), "%s", PQgetvalue(found, 0, 1));
    PQclear(found);
    return true;
}

static bool prepare_session(PGconn *connection, server_mode mode, problem *failure)
{
    session *state = session_of(connection);

    if (PQserverVersion(connection) < OLDEST_SERVER)
        return problem_set(failure, "the server is PostgreSQL %s, and 14 or later is needed",
                           PQparameterStatus(connection, "server_version"));
    PQsetNoticeReceiver(connection, on_notice, NULL);
    state->replication = mode == SERVER_REPLICATION;
    state->patience_ms = patience_of(connection);
    if ((state->replication && !prepare_wal_sender(connection, failure)) ||
        !identify_process(connection, state, failure))
        return false;
    state->may_probe = true;
    /* This one cannot be made for a transaction, and a pooler's sessions are not ours to keep. */
    return state->pid == 0 || server_run(connection, failure, "SET idle_session_timeout = 0");
}

PGconn *server_connect(server_address *address, server_mode mode, problem *failure)
{
    if (!check_dbname(address->dbname, failure))
        return NULL;
    if (address->always_prompt)
        prompt_for_password(address);

    PGconn *connection = open_connection(address, mode);
    if (PQstatus(connection) != CONNECTION_OK && PQconnectionNeedsPassword(connection) &&
        prompt_for_password(address)) {
        PQfinish(connection);
        connection = open_connection(address, mode);
    }
    if (PQstatus(connection) != CONNECTION_OK)
        problem_from_server(failure, connection, NULL);
    else if (prepare_session(connection, mode, failure))
        return connection;
    PQfinish(connection);
    return NULL;
}

bool server_answers(const server_address *address)
{
    settings list = settings_for(address, SERVER_SQL, "UTF8");
    PGPing answer = PQpingParams(list.names, list.values, true);

    return answer != PQPING_NO_RESPONSE && answer != PQPING_REJECT;
}

/* Of a list of hosts, only the one that the connection has reached. */
static settings settings_beside(PGconn *connection, const PQconninfoOption *options)
{
    settings list = {0};

    for (; options->keyword != NULL && list.count < MOST_SETTINGS / 2; options++)
        if (strcmp(options->keyword, "hostaddr") != 0)
            add_setting(&list, options->keyword, options->val);
    add_setting(&list, "host", PQhost(connection));
    add_setting(&list, "hostaddr", PQhostaddr(connection));
    add_setting(&list, "port", PQport(connection));
    add_setting(&list, "target_session_attrs", "any");
    add_setting(&list, "replication", "false");
    return list;
}

PGconn *server_connect_beside(PGconn *connection, int64_t timeout_ms, bool *answers,
                              problem *failure)
{
    PQconninfoOption *options = allocated(PQconninfo(connection));
    settings list = settings_beside(connection, options);
    PGconn *second = NULL;
    char seconds[24];

    snprintf(seconds, sizeof(seconds), "%lld", (long long)timeout_ms / 1000 + 1);
    add_setting(&list, "connect_timeout", seconds);
    *answers = PQpingParams(list.names, list.values, false) != PQPING_NO_RESPONSE;
    if (*answers)
        second = allocated(PQconnectdbParams(list.names, list.values, false));
    PQconninfoFree(options);
    if (PQstatus(second) == CONNECTION_OK) {
        session_of(second)->patience_ms = 2 * timeout_ms;
        return second;
    }
    problem_from_server(failure, second, NULL);
    PQfinish(second);
    return NULL;
}
