#include "client/jobs/change.h"

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"

int change_apply(const struct invocation *invocation, const struct change *change, json_t *params)
{
    /* A filter may match nothing, but an id that cannot be changed is a failure. */
    bool named =
        json_has(params, "ids") && !json_has(params, "state") && !json_has(params, "older_than");
    const json_t *ids = json_object_get(params, "ids");
    bool chosen = json_has(params, "state") ||
                  (json_array_size(ids) == 1 && json_is_integer(json_array_get(ids, 0)));
    json_auto_t *result = rpc_call(invocation->conn, change->method, params, change->resend);
    json_int_t count = json_get_int(result, "count"), refused = json_get_int(result, "refused");
    if (invocation->json)
        output_json(result);
    else if (count > 0)
        report_note("%s %lld job%s", change->done, count, report_plural(count));
    if (json_get_int(result, "succeeded") > 0 && !chosen)
        report_hint("%lld of them had succeeded; --state unsuccessful leaves such jobs out",
                    json_get_int(result, "succeeded"));
    if (refused > 0)
        report_note("%lld job%s not %s: %s", refused, refused == 1 ? " was" : "s were",
                    change->done, json_get_text(result, "reason"));
    else if (count == 0)
        report_note("no %s matches", change->eligible);
    if (json_get_bool(result, "ceiling"))
        return EX_NOPERM;
    return count == 0 && (refused > 0 || named) ? EXIT_UNSUCCESSFUL : 0;
}

void change_put_fields(json_t *params, const struct job_changes *changes)
{
    json_auto_t *set = json_object(), *unset = json_array();
    fields_write_given(&job_fields, &changes->set, set);
    for (size_t field = 0; field < JOB_FIELD_COUNT; field++)
        if (field_given(changes->unset, field))
            json_array_append_new(unset, json_string(job_fields.fields[field].name));
    json_object_set(params, "set", set);
    if (json_array_size(unset) > 0)
        json_object_set(params, "unset", unset);
}
