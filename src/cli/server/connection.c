#include "server/connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "report.h"
#include "server/query.h"

enum { OLDEST_SERVER = 140000, MOST_SETTINGS = 16 };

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
static settings settings_for(const server_address *address, server_mode mode)
{
    settings list = {0};

    add_setting(&list, "fallback_application_name", "changelog");
    add_setting(&list, "connect_timeout", getenv("PGCONNECT_TIMEOUT") ? NULL : "30");
    /* A server that vanishes without a word is noticed within a minute or two. */
    add_setting(&list, "keepalives_idle", "30");
    add_setting(&list, "keepalives_interval", "10");
    add_setting(&list, "tcp_user_timeout", "60000");
    add_setting(&list, "host", address->host);
    add_setting(&list, "port", address->port);
    add_setting(&list, "user", address->user);
    add_setting(&list, "dbname", address->dbname);
    add_setting(&list, "password", address->password);
    add_setting(&list, "replication", mode == SERVER_REPLICATION ? "database" : "false");
    add_setting(&list, "client_encoding", "UTF8");
    return list;
}

static PGconn *open_connection(const server_address *address, server_mode mode)
{
    settings list = settings_for(address, mode);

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

static void on_notice(void *unused, const PGresult *notice)
{
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);

    (void)unused;
    if (severity != NULL && strcmp(severity, "WARNING") == 0)
        report_warning("%s", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

static bool prepare_session(PGconn *connection, problem *failure)
{
    const char *encoding = PQparameterStatus(connection, "server_encoding");

    if (PQserverVersion(connection) < OLDEST_SERVER)
        return problem_set(failure, "the server is PostgreSQL %s, and 14 or later is needed",
                           PQparameterStatus(connection, "server_version"));
    PQsetNoticeReceiver(connection, on_notice, NULL);
    /* As UTF-8, the server would refuse to send the names in such a database. */
    if (encoding != NULL && strcmp(encoding, "SQL_ASCII") == 0 &&
        !server_run(connection, failure, "SET client_encoding = SQL_ASCII"))
        return false;
    return server_run(connection, failure,
                      "SET search_path = pg_catalog, pg_temp; SET statement_timeout = 0; "
                      "SET lock_timeout = 0; SET idle_session_timeout = 0; "
                      "SET idle_in_transaction_session_timeout = 0; %s",
                      PQserverVersion(connection) >= 170000 ? "SET transaction_timeout = 0" : "");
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
    else if (prepare_session(connection, failure))
        return connection;
    PQfinish(connection);
    return NULL;
}

bool server_answers(const server_address *address)
{
    settings list = settings_for(address, SERVER_SQL);
    PGPing answer = PQpingParams(list.names, list.values, true);

    return answer != PQPING_NO_RESPONSE && answer != PQPING_REJECT;
}
