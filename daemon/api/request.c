#include "daemon/api/request.h"

#include "common/limits.h"
#include "common/text.h"
#include "daemon/api/access.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/engine.h"

#define PARSE_ERROR (-32700)
#define INVALID_REQUEST (-32600)
#define METHOD_NOT_FOUND (-32601)
#define ID_BYTES 256

static void refuse(struct connection *connection, json_t *id, int code, const struct error *error)
{
    call_fail_with(call_new(connection, id, false), code, error, NULL);
}

void request_refuse_oversized(struct connection *connection)
{
    struct error error;
    error_set(&error, ERROR_TOO_LARGE, "the request is longer than the limit of 4 MiB a line");
    refuse(connection, json_null(), 0, &error);
}

static bool is_text(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool is_id(const json_t *id)
{
    return json_is_number(id) || json_is_null(id) ||
           (json_is_string(id) && json_string_length(id) <= ID_BYTES);
}

static bool check_envelope(json_t *request, struct error *error)
{
    if (!json_is_object(request))
        return error_set(error, ERROR_INVALID,
                         "a request is one JSON object; batches are not taken");
    const json_t *version = json_object_get(request, "jsonrpc");
    const json_t *id = json_object_get(request, "id");
    if (!is_text(version) || strcmp(json_string_value(version), "2.0") != 0)
        return error_set(error, ERROR_INVALID, "a request needs \"jsonrpc\": \"2.0\"");
    if (id && !is_id(id))
        return error_set(error, ERROR_INVALID,
                         "id: must be a number, or a string of up to %d bytes", ID_BYTES);
    if (!is_text(json_object_get(request, "method")))
        return error_set(error, ERROR_INVALID, "method: must be a string");
    for (void *member = json_object_iter(request); member;
         member = json_object_iter_next(request, member)) {
        const char *key = json_object_iter_key(member);
        if (strcmp(key, "jsonrpc") != 0 && strcmp(key, "id") != 0 && strcmp(key, "method") != 0 &&
            strcmp(key, "params") != 0)
            return error_set(error, ERROR_INVALID,
                             "unknown member \"%s\"; a request has jsonrpc, id, method and params",
                             key);
    }
    return true;
}

/* Those about jobs are logged for each job. */
static bool is_logged(const struct method *method)
{
    return (method->nature == METHOD_CHANGES || method->access != FOR_USERS) &&
           !text_starts_with(method->name, "job.");
}

static bool invoke(const struct method *method, struct call *call, const json_t *params,
                   struct error *error)
{
    if (!access_check(call, method, error))
        return false;
    if (json_is_array(params) && json_array_size(params) == 0)
        params = NULL;
    if (params && !json_is_object(params))
        return error_set(error, ERROR_INVALID, "params: must be an object of named parameters");
    if (method->nature == METHOD_CHANGES && !engine_writable(error))
        return false;
    struct audit_entry *entry =
        is_logged(method) ? audit_request(call->uid, method->name, params) : NULL;
    const bool taken = method->handle(call, params, error);
    if (!taken)
        audit_withdraw(entry);
    return taken;
}

static bool route(struct connection *connection, json_t *request)
{
    struct error error;
    json_t *id = json_object_get(request, "id");
    if (!check_envelope(request, &error)) {
        refuse(connection, is_id(id) ? id : json_null(), INVALID_REQUEST, &error);
        return true;
    }
    const struct method *method =
        method_find(json_string_value(json_object_get(request, "method")), &error);
    if (!method) {
        refuse(connection, id, METHOD_NOT_FOUND, &error);
        return true;
    }
    if (method->nature != METHOD_READS && engine_defers_changes())
        return false;
    engine_catch_up();
    struct call *call = call_new(connection, id, method->nature != METHOD_READS);
    if (!invoke(method, call, json_object_get(request, "params"), &error))
        call_fail(call, &error);
    return true;
}

/* Parsed, a tiny value takes up to a hundred times its length, so they are counted beforehand. */
static bool has_too_many_values(const char *line, size_t length)
{
    size_t count = 0;
    bool quoted = false;
    for (size_t i = 0; length > LIMIT_REQUEST_VALUES && i < length; i++) {
        if (line[i] == '\\')
            i++;
        else if (line[i] == '"')
            quoted = !quoted;
        else
            count += !quoted && (line[i] == ',' || line[i] == '[' || line[i] == '{');
    }
    return count > LIMIT_REQUEST_VALUES;
}

bool request_handle(struct connection *connection, const char *line, size_t length)
{
    const size_t mark = text_bom_length(line, length);
    if (mark + strspn(line + mark, " \t\r") >= length)
        return true;
    struct error error;
    if (has_too_many_values(line, length)) {
        error_set(&error, ERROR_TOO_LARGE, "the request has more than the limit of %d values",
                  LIMIT_REQUEST_VALUES);
        refuse(connection, json_null(), 0, &error);
        return true;
    }
    json_error_t fault;
    json_auto_t *request =
        json_loadb(line + mark, length - mark,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);
    if (request)
        return route(connection, request);
    error_set(&error, ERROR_INVALID, "malformed JSON at byte %d: %s", fault.position, fault.text);
    refuse(connection, json_null(), PARSE_ERROR, &error);
    return true;
}
