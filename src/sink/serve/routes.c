#include "sink/serve/routes.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "common/program/units.h"
#include "sink/serve/changes.h"
#include "sink/serve/listing.h"
#include "sink/serve/subscribers.h"

#define ACK_PREFIX "/v1/subscribers/"
#define ACK_SUFFIX "/ack"
#define ACK_ROUTE ACK_PREFIX "NAME" ACK_SUFFIX
#define BEARER "Bearer "

static const unsigned char openapi[] = {
#include "openapi.inc"
};

static changelog_status answer_text(request *self, const char *type, const cl_buffer *body,
                                    changelog_error *error)
{
    CL_TRY(request_parameters(self, (const option_spec[]){{0}}, NULL, error));
    request_answer(self, MHD_HTTP_OK, type, response_of(body));
    return CHANGELOG_OK;
}

static changelog_status route_tables(request *self, changelog_error *error)
{
    CL_AUTO(cl_buffer) body = {0};
    CL_AUTO(guard) own = {.index = &self->site->tables, .access = &self->access};

    CL_TRY(listing_print(&own, &body, error));
    return answer_text(self, "application/json", &body, error);
}

static changelog_status route_openapi(request *self, changelog_error *error)
{
    cl_buffer body = {.text = (char *)openapi, .size = sizeof openapi};

    return answer_text(self, "application/yaml", &body, error);
}

/* Anyone may ask, so the cause goes only to the server's log. */
static changelog_status route_health(request *self, changelog_error *error)
{
    CL_AUTO(cl_buffer) body = {0};
    changelog_log *log;

    if (changelog_log_open(self->site->options.log, &log, error) != CHANGELOG_OK) {
        text_format(&self->detail, ": %s", error->message);
        return request_deny(self, MHD_HTTP_SERVICE_UNAVAILABLE, error, "See the server's own log.",
                            "the log cannot be read");
    }
    changelog_log_close(log);
    text_add(&body, "{\"status\":\"ok\"}\n");
    return answer_text(self, "application/json", &body, error);
}

static void begin_metric(cl_buffer *out, const char *name, const char *help)
{
    text_format(out, "# HELP changelog_serve_%s %s\n# TYPE changelog_serve_%s %s\n", name, help,
                name, strstr(name, "_total") ? "counter" : "gauge");
}

static void add_metric(cl_buffer *out, const char *name, const char *help, uint64_t value)
{
    begin_metric(out, name, help);
    text_format(out, "changelog_serve_%s %" PRIu64 "\n", name, value);
}

static changelog_status route_metrics(request *self, changelog_error *error)
{
    CL_AUTO(cl_buffer) out = {0};
    const changelog_subscriber_state *each;
    site *all = self->site;
    changelog_log *log;

    CL_TRY(changelog_log_open(all->options.log, &log, error));
    add_metric(&out, "connections", "Open connections.", (uint64_t)all->connections);
    add_metric(&out, "waiting", "Requests that wait for a change.", (uint64_t)all->waiting);
    add_metric(&out, "changes_total", "Changes in answers that have ended.", all->changes);
    add_metric(&out, "bytes_total", "Bytes of changes sent.", all->bytes);
    add_metric(&out, "tokens_stale", "1 if the file of tokens is bad.", all->has_stale_tokens);
    begin_metric(&out, "requests_total", "Answers, by their status.");
    for (unsigned code = 0; code < STATUS_COUNT; code++)
        if (all->answers[code] > 0 || code == MHD_HTTP_OK)
            text_format(&out, "changelog_serve_requests_total{code=\"%u\"} %" PRIu64 "\n", code,
                        (uint64_t)all->answers[code]);
    begin_metric(&out, "subscriber_lag_seconds", "The age of its oldest unacknowledged change.");
    for (size_t i = 0; (each = changelog_log_subscriber(log, i)) != NULL; i++)
        if (grant_has_subscriber(&self->access, each->name))
            text_format(&out, "changelog_serve_subscriber_lag_seconds{subscriber=\"%s\"} %.3f\n",
                        each->name, (double)each->lag_micros / MICROS_PER_SECOND);
    changelog_log_close(log);
    return answer_text(self, "text/plain; version=0.0.4", &out, error);
}

typedef struct route {
    const char *method;
    const char *path;
    route_handler *handle;
    bool is_public;
} route;

static const route routes[] = {
    {"GET", "/v1/changes", route_changes, false},     {"POST", ACK_ROUTE, route_acknowledge, false},
    {"GET", "/v1/tables", route_tables, false},       {"GET", "/metrics", route_metrics, false},
    {"GET", "/v1/openapi.yaml", route_openapi, true}, {"GET", "/healthz", route_health, true},
};

static const route *find_route(request *self, const char *path)
{
    size_t length = strlen(path), before = strlen(ACK_PREFIX), after = strlen(ACK_SUFFIX);

    if (length > before + after && strncmp(path, ACK_PREFIX, before) == 0 &&
        strcmp(path + length - after, ACK_SUFFIX) == 0) {
        self->subscriber = allocated(strndup(path + before, length - before - after));
        path = ACK_ROUTE;
    }
    for (size_t i = 0; i < CL_LENGTH(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return NULL;
}

bool host_is_loopback(const char *host)
{
    struct in_addr old;
    struct in6_addr new;

    if (inet_pton(AF_INET, host, &old) == 1)
        return ntohl(old.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &new) == 1)
        return IN6_IS_ADDR_LOOPBACK(&new);
    return strcasecmp(host, "localhost") == 0;
}

/* `authority` is HOST, HOST:PORT or [HOST]:PORT. */
static bool authority_is_loopback(const char *authority)
{
    CL_AUTO(cl_buffer) host = {0};
    bool has_brackets = authority[0] == '[';

    authority += has_brackets;
    text_add_bytes(&host, authority, strcspn(authority, has_brackets ? "]" : ":"));
    return host_is_loopback(text_string(&host));
}

/* Without tokens, a web page in a browser on this machine must not reach the server. */
static changelog_status require_local(request *self, changelog_error *error)
{
    const char *host = request_header(self, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(self, "Origin");
    const char *fetch = request_header(self, "Sec-Fetch-Site");
    const char *of_origin = origin ? strstr(origin, "://") : NULL;

    if (host != NULL && authority_is_loopback(host) &&
        (origin ? of_origin && authority_is_loopback(of_origin + strlen("://"))
                : fetch == NULL || strcmp(fetch, "cross-site") != 0))
        return CHANGELOG_OK;
    return request_deny(self, MHD_HTTP_FORBIDDEN, error,
                        "Use localhost or 127.0.0.1, or start the server with --tokens.",
                        "a server without tokens takes no foreign Host or Origin");
}

static changelog_status require_token(request *self, changelog_error *error)
{
    const char *given = request_header(self, MHD_HTTP_HEADER_AUTHORIZATION);

    if (given != NULL && strncasecmp(given, BEARER, strlen(BEARER)) == 0) {
        given += strlen(BEARER);
        if (site_find_token(self->site, given + strspn(given, " "), &self->access))
            return CHANGELOG_OK;
    }
    return request_deny(self, MHD_HTTP_UNAUTHORIZED, error,
                        "Send the header Authorization: Bearer TOKEN.", "%s",
                        given ? "the token is not known" : "a token is needed");
}

static changelog_status dispatch(request *self, const char *method, const char *path,
                                 const char *version, changelog_error *error)
{
    const serve_options *options = &self->site->options;
    const route *found = find_route(self, path);

    self->route = found ? found->path : "(no route)";
    if (self->site->connections > options->max_connections)
        return request_deny(self, MHD_HTTP_SERVICE_UNAVAILABLE, error,
                            "Try again, or raise the server's --max-connections.",
                            "the server has its most of %" PRId64 " connections",
                            options->max_connections);
    if (options->tokens == NULL)
        CL_TRY(require_local(self, error));
    else if (found == NULL || !found->is_public)
        CL_TRY(require_token(self, error));
    if (found == NULL)
        return request_deny(self, MHD_HTTP_NOT_FOUND, error, "/v1/openapi.yaml lists the routes.",
                            "there is no such route");
    if (strcmp(method, found->method) != 0)
        return request_deny(self, MHD_HTTP_METHOD_NOT_ALLOWED, error, NULL, "%s takes only %s",
                            found->path, found->method);
    if (found->handle == route_changes && strcmp(version, MHD_HTTP_VERSION_1_0) == 0)
        return request_deny(self, MHD_HTTP_HTTP_VERSION_NOT_SUPPORTED, error,
                            "Use HTTP/1.1. In nginx, set proxy_http_version 1.1.",
                            "HTTP/1.0 cannot tell a whole answer from one that was cut off");
    return found->handle(self, error);
}

void routes_answer(request *self, const char *method, const char *path, const char *version)
{
    changelog_error error = {0};

    request_set_busy(self, true);
    if (dispatch(self, method, path, version, &error) != CHANGELOG_OK)
        request_answer_error(self, &error);
    request_set_busy(self, false);
}
