#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cmd/server/api/api.h"

static const struct route routes[] = {
    {"GET", "/v1", NULL, BODY_NONE, MHD_HTTP_OK},
    {"POST", "/v1/run", "run", BODY_COMMAND, MHD_HTTP_OK},
    {"POST", "/v1/run-code", "run_code", BODY_JSON, MHD_HTTP_OK},
    {"GET", "/v1/sandboxes", "list_sandboxes", BODY_NONE, MHD_HTTP_OK},
    {"POST", "/v1/sandboxes", "create_sandbox", BODY_JSON, MHD_HTTP_CREATED},
    {"GET", "/v1/sandboxes/{}", "inspect_sandbox", BODY_NONE, MHD_HTTP_OK},
    {"DELETE", "/v1/sandboxes/{}", "destroy_sandbox", BODY_NONE, MHD_HTTP_OK},
    {"POST", "/v1/sandboxes/{}/pause", "pause_sandbox", BODY_JSON, MHD_HTTP_OK},
    {"POST", "/v1/sandboxes/{}/resume", "resume_sandbox", BODY_JSON, MHD_HTTP_OK},
    {"PUT", "/v1/sandboxes/{}/network", "set_allowed_hosts", BODY_JSON, MHD_HTTP_OK},
    {"POST", "/v1/sandboxes/{}/exec", "exec", BODY_COMMAND, MHD_HTTP_OK},
    {"GET", "/v1/sandboxes/{}/logs", "read_logs", BODY_NONE, MHD_HTTP_OK},
    {"GET", "/v1/sandboxes/{}/file", "read_file", BODY_DOWNLOAD, MHD_HTTP_OK},
    {"PUT", "/v1/sandboxes/{}/file", "write_file", BODY_UPLOAD, MHD_HTTP_NO_CONTENT},
    {"GET", "/v1/sandboxes/{}/files", "list_files", BODY_NONE, MHD_HTTP_OK},
};

/* `sandbox` gets the part of the path that matches {}, if the pattern has one. */
static bool matches(const char *pattern, const char *path, char **sandbox)
{
    size_t fixed = strcspn(pattern, "{");

    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return streq(pattern, path);
    size_t length = strcspn(path + fixed, "/");

    if (!length || !streq(pattern + fixed + strlen("{}"), path + fixed + length))
        return false;
    *sandbox = xstrndup(path + fixed, length);
    return true;
}

int route_find(struct exchange *exchange, const char *method, const char *path,
               char allowed[ALLOWED_SIZE])
{
    char *end = allowed;

    *allowed = '\0';
    for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
        AUTO_FREE char *sandbox = NULL;

        if (!matches(route->path, path, &sandbox))
            continue;
        if (streq(route->method, method)) {
            exchange->route = route;
            exchange->sandbox = take_pointer(&sandbox);
            return 0;
        }
        end += sprintf(end, "%s%s", *allowed ? ", " : "", route->method);
    }
    if (*allowed)
        return refuse_call(&exchange->error, REFUSED_UNKNOWN, "this path takes %s", allowed);
    return refuse_call(&exchange->error, REFUSED_UNKNOWN, "there is no such path");
}

/* `key` and `value` are still encoded. */
static int add_text(struct exchange *exchange, const char *key, const char *value)
{
    struct json *object = exchange->arguments;
    struct json member = {JSON_STRING, .key = text_percent_decode(key),
                          .text = text_percent_decode(value)};
    bool is_repeated = member.key && json_member(object, member.key);

    if (!member.key || !member.text || is_repeated) {
        free(member.key);
        free(member.text);
        return refuse_call(&exchange->error, REFUSED_INVALID, "'%.100s' %s", key,
                           is_repeated ? "is given twice" : "is not well percent-encoded");
    }
    object->items = array_grow(object->items, object->count, sizeof(member));
    object->items[object->count++] = member;
    return 0;
}

struct query {
    struct exchange *exchange;
    bool streams;
    int result;
};

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *key,
                                      const char *value)
{
    struct query *query = context;
    struct exchange *exchange = query->exchange;
    enum body body = exchange->route->body;

    (void)kind;
    value = value ?: "";
    if (body == BODY_COMMAND && streq(key, "stream") &&
        (streq(value, "true") || streq(value, "false")))
        query->streams = streq(value, "true");
    else if (body == BODY_COMMAND || body == BODY_JSON ||
             (body != BODY_NONE && streq(key, "encoding")))
        query->result = refuse_call(&exchange->error, REFUSED_INVALID,
                                    "the query cannot have '%.100s=%.100s'", key, value);
    else
        query->result = add_text(exchange, key, value);
    return query->result == 0 ? MHD_YES : MHD_NO;
}

static int parse_body(struct exchange *exchange)
{
    const struct excerpt *body = &exchange->body;
    const char *text = body->length ? after_prefix(body->data, "\xef\xbb\xbf") ?: body->data : "{}";
    size_t length = body->length ? body->length - (size_t)(text - body->data) : strlen(text);
    struct error *error = &exchange->error;

    exchange->arguments = json_parse(text, length, error);
    if (exchange->arguments && exchange->arguments->type == JSON_OBJECT)
        return 0;
    if (exchange->arguments)
        fail(error, "it must be an object");
    error->number = REFUSED_INVALID;
    return error_context(error, "the body");
}

int route_read_arguments(struct exchange *exchange, bool *streams)
{
    static const struct parameter *const none[] = {NULL};
    const struct route *route = exchange->route;
    struct query query = {.exchange = exchange};

    if (parse_body(exchange) < 0 ||
        (exchange->sandbox && add_text(exchange, "sandbox", exchange->sandbox) < 0) ||
        (route->body == BODY_UPLOAD && add_text(exchange, "content", "") < 0))
        return -1;
    MHD_get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, take_parameter, &query);
    *streams = query.streams;
    exchange->call.arguments = exchange->arguments;
    if (query.result < 0)
        return -1;
    return arguments_check(route->operation ? operation_find(route->operation)->groups : none,
                           exchange->arguments, &exchange->error);
}
