#include "client/view/resource.h"

#include "client/io/json.h"

enum { JOBS_SHOWN = 4 };

struct short_text resource_format(const json_t *resource, const json_t *object, const char *key)
{
    return json_text_is(resource, "name", "memory")
               ? size_format((int64_t)json_number_value(json_object_get(object, key)))
               : amount_format(json_get_ms(object, key));
}

json_t *resource_by_user(const json_t *resource)
{
    json_t *users = json_object();
    ARRAY_FOREACH (holder, json_object_get(resource, "holders")) {
        const char *name = json_get_text(holder, "user");
        if (!json_has(users, name))
            json_object_set_new(users, name, json_pack("{sf s[]}", "amount", 0.0, "holders"));
        const json_t *user = json_object_get(users, name);
        json_t *sum = json_object_get(user, "amount");
        json_real_set(sum,
                      json_real_value(sum) + json_number_value(json_object_get(holder, "amount")));
        json_array_append(json_object_get(user, "holders"), holder);
    }
    return users;
}

static void append_jobs(struct buffer *text, const json_t *resource, const json_t *holders)
{
    for (size_t i = 0; i < json_array_size(holders) && i < JOBS_SHOWN; i++) {
        const json_t *holder = json_array_get(holders, i);
        buffer_printf(text, "%s job %lld (%s", i ? "," : ":", json_get_int(holder, "job"),
                      resource_format(resource, holder, "amount").text);
        ARRAY_FOREACH (id, json_object_get(holder, "ids"))
            buffer_printf(text, "%s%s", id_at ? "," : ", id ", json_string_value(id));
        buffer_printf(text, ")");
    }
    if (json_array_size(holders) > JOBS_SHOWN)
        buffer_printf(text, " and %zu more", json_array_size(holders) - JOBS_SHOWN);
}

void resource_append_holders(struct buffer *text, const json_t *resource)
{
    json_auto_t *users = resource_by_user(resource);
    const char *name, *separator = "";
    const json_t *user;
    json_object_foreach (users, name, user) {
        const json_t *holders = json_object_get(user, "holders");
        buffer_printf(text, "%s%s %s", separator, name,
                      resource_format(resource, user, "amount").text);
        if (json_has(json_array_get(holders, 0), "job"))
            append_jobs(text, resource, holders);
        separator = "; ";
    }
}
