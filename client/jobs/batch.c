#include "client/jobs/batch.h"

#include <ctype.h>

#include "client/io/json.h"
#include "common/limits.h"

struct call batch_get_call(const char *name)
{
    return rpc_new("batch.get", json_pack("{so}", "batch", json_bytes(name, strlen(name))),
                   RESEND_READ);
}

json_t *batch_full_name(const char *asked, const json_t *batch)
{
    const char *slash = strrchr(asked, '/');
    return json_sprintf("%.*s%s", slash ? (int)(slash + 1 - asked) : 0, asked,
                        json_get_text(batch, "name"));
}

enum conn_event batch_pin(struct conn *conn, json_t *selector)
{
    if (!json_has(selector, "batch"))
        return CONN_READY;
    AUTO_CALL struct call call = batch_get_call(json_get_text(selector, "batch"));
    enum conn_event event = rpc_advance(conn, &call, 1);
    if (event == CONN_READY)
        json_object_set_new(selector, "batch",
                            batch_full_name(json_get_text(selector, "batch"), rpc_result(&call)));
    return event;
}

char *batch_name_from(const char *path, const char *fallback)
{
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    base += strspn(base, ".-");
    const char *dot = strrchr(base, '.');
    /* python3.11 has no extension. */
    size_t length = dot && isalpha((unsigned char)dot[1]) ? (size_t)(dot - base) : strlen(base);
    char name[LIMIT_NAME_BYTES + 1] = "";
    bool has_alnum = false;
    for (size_t i = 0; i < length && i < LIMIT_NAME_BYTES; i++) {
        bool plain = isascii(base[i]) && isalnum((unsigned char)base[i]);
        name[i] = (char)(plain || strchr(".-", base[i]) ? base[i] : '_');
        has_alnum |= plain;
    }
    return xstrdup(has_alnum ? name : fallback);
}
