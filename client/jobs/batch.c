#include "client/batch.h"

#include <ctype.h>

#include "client/member.h"
#include "common/json.h"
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
                        member_text(batch, "name"));
}

enum link_event batch_pin(struct link *link, json_t *selector)
{
    if (!member_has(selector, "batch"))
        return LINK_READY;
    AUTO_CALL struct call call = batch_get_call(member_text(selector, "batch"));
    enum link_event event = rpc_advance(link, &call, 1);
    if (event == LINK_READY)
        json_object_set_new(selector, "batch",
                            batch_full_name(member_text(selector, "batch"), rpc_result(&call)));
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
    bool telling = false;
    for (size_t i = 0; i < length && i < LIMIT_NAME_BYTES; i++) {
        bool plain = isascii(base[i]) && isalnum((unsigned char)base[i]);
        name[i] = (char)(plain || strchr(".-", base[i]) ? base[i] : '_');
        telling |= plain;
    }
    return xstrdup(telling ? name : fallback);
}
