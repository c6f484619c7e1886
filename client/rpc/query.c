#include "client/rpc/query.h"

#include "client/io/json.h"

bool query_turn_page(json_t *params, const json_t *page)
{
    json_object_set(params, "cursor", json_object_get(page, "cursor"));
    return json_has(page, "cursor");
}

json_t *query_all(struct conn *conn, const char *method, const char *member)
{
    json_t *all = json_array();
    json_auto_t *params = json_object();
    for (bool more = true; more;) {
        json_auto_t *page = rpc_call(conn, method, json_incref(params), RESEND_READ);
        json_array_extend(all, json_object_get(page, member));
        more = query_turn_page(params, page);
    }
    return all;
}
