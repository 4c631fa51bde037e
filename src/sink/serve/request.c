#include "sink/serve/request.h"

#include <poll.h>

#include "common/program/notice.h"
#include "common/program/units.h"

typedef struct reading {
    request *request;
    const option_spec *table;
    cl_arena *arena;
    changelog_error *error;
    changelog_status status;
} reading;

static changelog_status take_parameter(reading *state, cl_span name, cl_span value)
{
    const option_spec *option = state->table;
    changelog_error *error = state->error;

    while (option->name != NULL && !cl_span_is(name, option->name))
        option++;
    if (option->name == NULL)
        return cl_fail(error, CL_ERROR_ARGUMENT, "/v1/openapi.yaml lists the parameters.",
                       "unknown parameter \"%.40s\"", (const char *)name.data);
    if (value.size == 0 || memchr(value.data, 0, value.size) != NULL)
        return cl_fail_argument(error, "the parameter %s is empty, or has a zero byte",
                                option->name);

    char *text = allocated(cl_arena_string(state->arena, value));
    if (option->take(option, text, error) != CHANGELOG_OK) {
        cl_prefix(error, "the parameter %s is invalid", option->name);
        return cl_recode(error, CL_ERROR_ARGUMENT);
    }
    text_format(&state->request->detail, " %s=%.200s", option->name, text);
    return CHANGELOG_OK;
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                    size_t name_size, const char *value, size_t value_size)
{
    reading *state = context;

    (void)kind;
    if (name_size > 0 || value_size > 0)
        state->status = take_parameter(state, (cl_span){(const uint8_t *)name, name_size},
                                       (cl_span){(const uint8_t *)value, value_size});
    return state->status == CHANGELOG_OK ? MHD_YES : MHD_NO;
}

changelog_status request_parameters(request *self, const option_spec *table, cl_arena *arena,
                                    changelog_error *error)
{
    reading state = {self, table, arena, error, CHANGELOG_OK};

    MHD_get_connection_values_n(self->connection, MHD_GET_ARGUMENT_KIND, on_parameter, &state);
    return state.status;
}

const char *request_header(const request *self, const char *name)
{
    return MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

bool request_is_abandoned(const request *self)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD);

    return poll(&(struct pollfd){.fd = info->connect_fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void request_set_busy(const request *self, bool is_busy)
{
    unsigned seconds = (unsigned)(self->site->options.idle_micros / MICROS_PER_SECOND);

    MHD_set_connection_option(self->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              is_busy ? 0 : seconds);
}

changelog_status request_deny(request *self, unsigned status, changelog_error *error,
                              const char *hint, const char *format, ...)
{
    CL_AUTO(cl_buffer) message = {0};
    va_list arguments;

    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);
    self->status = status;
    return cl_fail(error, CL_ERROR_REFUSED, hint, "%s", text_string(&message));
}

changelog_status request_require_subscriber(request *self, const char *name, changelog_error *error)
{
    if (grant_has_subscriber(&self->access, name))
        return CHANGELOG_OK;
    return request_deny(self, MHD_HTTP_FORBIDDEN, error,
                        "Ask the server's owner to add it to the token's subscribers.",
                        "the token \"%s\" may not use the subscriber \"%.100s\"", self->access.name,
                        name);
}

struct MHD_Response *response_of(const cl_buffer *body)
{
    return allocated(
        MHD_create_response_from_buffer(body->size, body->data, MHD_RESPMEM_MUST_COPY));
}

void request_answer(request *self, unsigned status, const char *type, struct MHD_Response *response)
{
    self->status = status;
    self->site->answers[status]++;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_queue_response(self->connection, status, response);
    MHD_destroy_response(response);
}

static unsigned status_of(changelog_status code)
{
    if (code == CL_ERROR_ARGUMENT || code == CHANGELOG_ERROR_USAGE || code == CHANGELOG_ERROR_ORDER)
        return MHD_HTTP_BAD_REQUEST;
    if (code == CHANGELOG_ERROR_INCOMPLETE)
        return MHD_HTTP_GONE;
    return code == CL_ERROR_REFUSED ? MHD_HTTP_CONFLICT : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static const char *hint_of(unsigned status, const changelog_error *error)
{
    if (status == MHD_HTTP_GONE)
        return "Retention has removed changes that you lack. Go on with after=latest, and as a "
               "subscriber acknowledge that answer. Then ask for a changelog resnapshot of your "
               "tables.";
    if (error->hint[0] != '\0')
        return error->hint;
    return status == MHD_HTTP_INTERNAL_SERVER_ERROR
               ? "Tell the server's owner."
               : "Correct the request; /v1/openapi.yaml describes it. Write a + as %2B.";
}

void request_answer_error(request *self, const changelog_error *error)
{
    CL_AUTO(cl_buffer) body = {0};
    unsigned status = self->status ? self->status : status_of(error->code);

    text_add(&body, "{\"error\":");
    text_add_json(&body, cl_span_of(error->message), CL_JSON_USUAL);
    text_add(&body, ",\"hint\":");
    text_add_json(&body, cl_span_of(hint_of(status, error)), CL_JSON_USUAL);
    text_add(&body, "}\n");

    struct MHD_Response *response = response_of(&body);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, self->subscriber ? "POST" : "GET");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE) {
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    }
    /* A client's own mistake may quote what it sent, and that may be its token. */
    if (status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        text_format(&self->detail, ": %s", error->message);
    request_answer(self, status, "application/json", response);
}

void request_report(const request *self, bool is_whole)
{
    const cl_buffer *detail = &self->detail;

    notice_info("%s at %s: %u %s%.*s%s", self->access.name ? self->access.name : "-", self->client,
                self->status, self->route, (int)detail->size, detail->size ? detail->text : "",
                is_whole ? "" : ", cut off");
}
