/* The command lines of `changelog serve` and `changelog token`. */
#include "sink/serve/serve.h"

#include "cli/command.h"
#include "cli/output.h"
#include "common/program/units.h"
#include "sink/serve/tokens.h"

enum { USUAL_CONNECTIONS = 512, MOST_CONNECTIONS = 100000, USUAL_IDLE_SECONDS = 60, DAY = 86400 };

static const char serve_help[] =
    "changelog serve offers a log's changes over HTTP.\n"
    "\n"
    "Usage:\n"
    "  changelog serve --log=DIR --listen=ADDRESS:PORT [OPTION]...\n"
    "\n"
    "Options:\n"
    "  -l, --log=DIR               the log\n"
    "      --listen=ADDRESS:PORT   such as 127.0.0.1:8080 or [::]:8443\n"
    "      --tokens=FILE           who may read what; see changelog token. SIGHUP\n"
    "                              reads it again\n"
    "      --tls-cert=FILE         the certificate and its chain, in PEM\n"
    "      --tls-key=FILE          its key, in PEM\n"
    "      --behind-proxy          a proxy does TLS for this server\n"
    "      --max-connections=N     refuse any more (default 512)\n"
    "      --idle-timeout=TIME     close a connection that neither sends nor reads\n"
    "                              for this long (default 60s)\n"
    "\n"
    "Away from loopback it needs --tokens, and TLS or --behind-proxy.\n";

static changelog_status check_serve(const serve_options *options, changelog_error *error)
{
    if (options->log == NULL)
        return cl_fail_argument(error, "no log given; name it with --log");
    if (options->listen == NULL)
        return cl_fail_argument(error, "no address given; add --listen 127.0.0.1:8080 or the like");
    if ((options->tls_cert == NULL) != (options->tls_key == NULL))
        return cl_fail_argument(error, "--tls-cert and --tls-key go together");
    if (options->behind_proxy && options->tokens == NULL)
        return cl_fail_argument(error, "--behind-proxy needs --tokens");
    if (options->max_connections < 1 || options->max_connections > MOST_CONNECTIONS)
        return cl_fail_argument(error, "--max-connections must be from 1 to %d", MOST_CONNECTIONS);
    if (options->idle_micros < MICROS_PER_SECOND || options->idle_micros > DAY * MICROS_PER_SECOND)
        return cl_fail_argument(error, "--idle-timeout must be from 1s to 1d");
    return CHANGELOG_OK;
}

static changelog_status execute_serve(int argc, char **argv, changelog_error *error)
{
    serve_options options = {.max_connections = USUAL_CONNECTIONS,
                             .idle_micros = USUAL_IDLE_SECONDS * MICROS_PER_SECOND};
    char **operands;
    const option_spec table[] = {
        OPTION("log", 'l', option_text, &options.log),
        OPTION("listen", 0, option_text, &options.listen),
        OPTION("tokens", 0, option_text, &options.tokens),
        OPTION("tls-cert", 0, option_text, &options.tls_cert),
        OPTION("tls-key", 0, option_text, &options.tls_key),
        OPTION_FLAG("behind-proxy", 0, &options.behind_proxy),
        OPTION("max-connections", 0, option_count, &options.max_connections),
        OPTION("idle-timeout", 0, option_duration, &options.idle_micros),
        {0},
    };

    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] != NULL)
        return cl_fail_argument(error, "unexpected argument \"%s\"", operands[0]);
    CL_TRY(check_serve(&options, error));
    return serve_run(&options, error);
}

const command serve_command = {
    .name = "serve",
    .summary = "offer a log's changes over HTTP",
    .help = serve_help,
    .execute = execute_serve,
};

static const char token_help[] =
    "changelog token makes a token for changelog serve, and prints it. The file gets\n"
    "only its hash, and what it may read.\n"
    "\n"
    "Usage:\n"
    "  changelog token NAME --tokens=FILE --tables=LIST [OPTION]...\n"
    "\n"
    "Options:\n"
    "      --tokens=FILE           the file to add it to, or to create\n"
    "  -t, --tables=LIST           the tables that it may read; '*' for all\n"
    "  -T, --exclude-tables=LIST   but not these tables\n"
    "      --exclude-columns=LIST  nor these columns: 'users(password, ssn)'\n"
    "      --subscribers=LIST      the subscribers that it may create and use\n"
    "      --messages              it may read all logical messages\n"
    "      --contexts              it may read who made each transaction\n";

typedef struct granted {
    grant *to;
    grant_key key;
} granted;

static changelog_status option_grant(const option_spec *option, char *value, changelog_error *error)
{
    const granted *target = option->target;

    return grant_set(target->to, target->key, option->is_flag ? "on" : value, error);
}

static changelog_status execute_token(int argc, char **argv, changelog_error *error)
{
    CL_AUTO(grant) own = {0};
    CL_AUTO(cl_buffer) token = {0};
    const char *path = NULL;
    char **operands;
    const option_spec table[] = {
        OPTION("tokens", 0, option_text, &path),
        {"tables", 't', option_grant, &(granted){&own, GRANT_TABLES}, false},
        {"exclude-tables", 'T', option_grant, &(granted){&own, GRANT_EXCLUDE_TABLES}, false},
        {"exclude-columns", 0, option_grant, &(granted){&own, GRANT_EXCLUDE_COLUMNS}, false},
        {"subscribers", 0, option_grant, &(granted){&own, GRANT_SUBSCRIBERS}, false},
        {"messages", 0, option_grant, &(granted){&own, GRANT_MESSAGES}, true},
        {"contexts", 0, option_grant, &(granted){&own, GRANT_CONTEXTS}, true},
        {0},
    };

    CL_TRY(options_read(argc, argv, table, &operands, error));
    if (operands[0] == NULL || operands[1] != NULL)
        return cl_fail_argument(error, "give the token one name");
    if (path == NULL)
        return cl_fail_argument(error, "no file given; name it with --tokens");
    if (own.values[GRANT_TABLES] == NULL)
        return cl_fail_argument(error, "no tables given; name them with --tables, or all as '*'");
    CL_TRY(grant_set_name(&own, operands[0], error));
    CL_TRY(tokens_add(path, &own, &token, error));
    text_format(output_buffer(), "%s\n", text_string(&token));
    return CHANGELOG_OK;
}

const command token_command = {
    .name = "token",
    .summary = "make a token for changelog serve",
    .help = token_help,
    .execute = execute_token,
};
