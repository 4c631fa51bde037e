/* Starts libmicrohttpd, and wakes its threads when the log grows. */
#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/program/notice.h"
#include "common/program/units.h"
#include "common/program/wait.h"
#include "lib/log/durable.h"
#include "sink/serve/changes.h"
#include "sink/serve/routes.h"

enum {
    TICK_MS = 1000,
    LARGEST_BODY = 1024,
    CONNECTION_MEMORY = 32 * 1024, /* which bounds a request's line and headers */
    /* So many connections past the limit are told why. Any more are closed at once. */
    SPARE_CONNECTIONS = 32,
    THREAD_STACK = 1024 * 1024,
    LARGE_BLOCK = 64 * 1024,
};

static volatile sig_atomic_t was_hung_up;

static void on_hangup(int number)
{
    (void)number;
    was_hung_up = 1;
}

static enum MHD_Result may_connect(void *context, const struct sockaddr *from, socklen_t size)
{
    const site *self = context;

    (void)from;
    (void)size;
    return self->connections < self->options.max_connections + SPARE_CONNECTIONS ? MHD_YES : MHD_NO;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode code)
{
    (void)connection;
    (void)unused;
    ((site *)context)->connections += code == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static request *new_request(site *all, struct MHD_Connection *connection)
{
    request *self = allocated(calloc(1, sizeof(request)));
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);

    *self = (request){.site = all, .connection = connection, .route = "(not read)"};
    getnameinfo(info->client_addr, sizeof(struct sockaddr_in6), self->client, sizeof self->client,
                NULL, 0, NI_NUMERICHOST);
    return self;
}

/* An answer before the request's end would cost the connection, so only a refusal comes then. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **state)
{
    request *self = *state;
    changelog_error error;

    (void)body;
    if (self == NULL) {
        *state = self = new_request(context, connection);

        const char *length = request_header(self, MHD_HTTP_HEADER_CONTENT_LENGTH);
        if (length != NULL && strtoull(length, NULL, 10) > LARGEST_BODY) {
            request_deny(self, MHD_HTTP_CONTENT_TOO_LARGE, &error, "Send no body.",
                         "a request's body may have at most %d bytes", LARGEST_BODY);
            request_answer_error(self, &error);
        }
    } else if (*body_size > 0) {
        self->body_size += *body_size;
        *body_size = 0;
    } else {
        routes_answer(self, method, path, version);
    }
    return self->body_size <= LARGEST_BODY ? MHD_YES : MHD_NO;
}

static void on_completion(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode code)
{
    request *self = *state;

    (void)context;
    (void)connection;
    if (self == NULL)
        return;
    stream_close(self);
    if (self->status != MHD_HTTP_OK || strncmp(self->route, "/v1/", strlen("/v1/")) == 0)
        request_report(self, code == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    grant_free(&self->access);
    cl_buffer_free(&self->detail);
    free(self->subscriber);
    free(self);
    *state = NULL;
}

static changelog_status check_exposure(const serve_options *options, const char *host,
                                       changelog_error *error)
{
    if (host_is_loopback(host))
        return CHANGELOG_OK;
    if (options->tokens == NULL)
        return cl_fail(error, CL_ERROR_ARGUMENT,
                       "Listen on 127.0.0.1, or make tokens with changelog token and add --tokens.",
                       "without tokens, the server listens only on loopback");
    if (options->tls_cert == NULL && !options->behind_proxy)
        return cl_fail(error, CL_ERROR_ARGUMENT,
                       "Add --tls-cert and --tls-key, or --behind-proxy if a proxy does TLS.",
                       "away from loopback, tokens and changes must not travel without TLS");
    return CHANGELOG_OK;
}

static changelog_status bind_to(const serve_options *options, const struct addrinfo *address,
                                int *fd, changelog_error *error)
{
    char host[NI_MAXHOST] = "";
    int on = 1;

    getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    CL_TRY(check_exposure(options, host, error));
    *fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(*fd, address->ai_addr, address->ai_addrlen) != 0 || listen(*fd, SOMAXCONN) != 0)
        return cl_fail_errno(error, "Choose another --listen.", "could not listen on %s",
                             options->listen);
    return CHANGELOG_OK;
}

static changelog_status open_socket(const serve_options *options, int *fd, changelog_error *error)
{
    CL_AUTO(cl_buffer) host = {0};
    const char *whole = options->listen, *port = strrchr(whole, ':');
    struct addrinfo *found;
    int number;

    if (port == NULL || port == whole || option_number(port + 1, 0, UINT16_MAX, &number, error) < 0)
        return cl_fail_argument(error, "--listen takes ADDRESS:PORT, such as 127.0.0.1:8080");
    size_t brackets = whole[0] == '[' && port[-1] == ']';
    text_add_bytes(&host, whole + brackets, (size_t)(port - whole) - 2 * brackets);

    int failure = getaddrinfo(text_string(&host), port + 1,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure != 0)
        return cl_refuse(error, "could not listen on %s: %s", whole, gai_strerror(failure));
    changelog_status status = bind_to(options, found, fd, error);
    freeaddrinfo(found);
    return status;
}

static changelog_status read_pem(const char *path, cl_buffer *text, changelog_error *error)
{
    cl_folder here = {.path = ".", .fd = AT_FDCWD};

    if (path != NULL && cl_folder_read(&here, path, text, error) != CHANGELOG_OK)
        return cl_fail_errno(error, NULL, "could not read \"%s\"", path);
    text_string(text);
    return CHANGELOG_OK;
}

static struct MHD_Daemon *start(site *self, int fd, cl_buffer *certificate, cl_buffer *key)
{
    const serve_options *options = &self->options;
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, certificate->text},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, key->text},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    sigset_t all, before;

    /* Its threads inherit the mask, so that signals come to this one. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    /* clang-format off */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        flags | (options->tls_cert ? MHD_USE_TLS : 0), 0, may_connect, self, on_request, self,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_ARRAY, options->tls_cert ? tls : &tls[CL_LENGTH(tls) - 1],
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)options->max_connections + 2 * SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)(options->idle_micros / MICROS_PER_SECOND),
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, self,
        MHD_OPTION_END);
    /* clang-format on */
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return daemon;
}

static void announce(const serve_options *options, int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_new = address.ss_family == AF_INET6;
    notice_info("listening on %s://%s%s%s:%s", options->tls_cert ? "https" : "http",
                is_new ? "[" : "", host, is_new ? "]" : "", port);
}

static void read_tokens_again(site *self)
{
    changelog_error error;

    if (site_read_tokens(self, &error) == CHANGELOG_OK)
        notice_info("read %s from %s", count_text(self->tokens.count, "token").text,
                    self->options.tokens);
    else
        notice_warning("%s; the earlier tokens stay in force", error.message);
}

/* Tokens follow renames, so the server must see each before retention removes it. */
static changelog_status tend_tables(site *self, changelog_error *error)
{
    changelog_status status = CHANGELOG_OK;
    changelog_error failure;

    /* Waiting clients need this thread. */
    if (pthread_mutex_trylock(&self->tables.lock) != 0)
        return CHANGELOG_OK;
    if (self->options.tokens != NULL)
        status = table_index_catch_up(&self->tables, error);
    if (table_index_save(&self->tables, &failure) != CHANGELOG_OK)
        notice_warning("%s", failure.message);
    pthread_mutex_unlock(&self->tables.lock);
    return status;
}

/* One watch serves all clients, since a user may have only so many. Without it there are ticks. */
static void watch_log(site *self)
{
    CL_AUTO(cl_buffer) path = {0};
    int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int64_t tended_at = clock_ms();
    changelog_error ignored; /* A request that needs the tables will report it. */
    char events[1024];

    text_format(&path, "%s/" CL_DURABLE_FILE, self->options.log);
    while (!stop_requested()) {
        inotify_add_watch(watch, text_string(&path), IN_MODIFY | IN_ATTRIB);
        wait_for_input(watch, TICK_MS);
        while (read(watch, events, sizeof events) > 0)
            continue;
        if (was_hung_up && self->options.tokens != NULL) {
            was_hung_up = 0;
            read_tokens_again(self);
        }
        site_advance(self);
        if (clock_ms() - tended_at >= TICK_MS) {
            tend_tables(self, &ignored);
            tended_at = clock_ms();
        }
    }
    tend_tables(self, &ignored);
    cl_close(&watch);
}

/* A client takes four descriptors, and what it needed for a backlog should go back to the system.
 */
static void prepare_process(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
#endif
    stop_on_signals();
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup}, NULL);
}

static changelog_status serve(site *self, changelog_error *error)
{
    const serve_options *options = &self->options;
    CL_AUTO(cl_buffer) certificate = {0};
    CL_AUTO(cl_buffer) key = {0};
    __attribute__((cleanup(cl_close))) int fd = -1;
    changelog_log *log;

    CL_TRY(open_socket(options, &fd, error));
    CL_TRY(changelog_log_open(options->log, &log, error));
    changelog_log_close(log);
    CL_TRY(read_pem(options->tls_cert, &certificate, error));
    CL_TRY(read_pem(options->tls_key, &key, error));
    if (options->tokens != NULL)
        CL_TRY(site_read_tokens(self, error));
    if (tend_tables(self, error) != CHANGELOG_OK)
        notice_warning("%s", error->message);
    prepare_process();

    struct MHD_Daemon *daemon = start(self, dup(fd), &certificate, &key);
    if (daemon == NULL)
        return cl_fail(error, CL_ERROR_REFUSED,
                       options->tls_cert ? "Give a certificate and its unencrypted key, in PEM."
                                         : NULL,
                       "could not start the server%s", options->tls_cert ? " with TLS" : "");
    announce(options, fd);
    watch_log(self);
    self->is_stopping = true;
    site_advance(self);
    MHD_stop_daemon(daemon);
    return CHANGELOG_OK;
}

changelog_status serve_run(const serve_options *options, changelog_error *error)
{
    site self = {.options = *options,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .ticked = PTHREAD_COND_INITIALIZER,
                 .subscribers_lock = PTHREAD_MUTEX_INITIALIZER,
                 .tables = {.log = options->log, .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP}};
    changelog_status status = serve(&self, error);

    table_index_free(&self.tables);
    tokens_free(&self.tokens);
    return status;
}
