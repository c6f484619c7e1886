#include "client/jobs/await.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/rpc/rpc.h"
#include "common/clock.h"

static void add_count(json_t *object, const char *name, json_int_t count)
{
    json_set_int(object, name, json_get_int(object, name) + count);
}

/* Adds the counts in `states` to the summary's, and returns their sum. */
static json_int_t add_states(json_t *summary, json_t *states)
{
    json_int_t sum = 0;
    const char *state;
    const json_t *count;
    json_object_foreach (states, state, count) {
        add_count(json_object_get(summary, "states"), state, json_integer_value(count));
        sum += json_integer_value(count);
    }
    return sum;
}

static void add_page(json_t *summary, const json_t *result)
{
    add_count(summary, "total", add_states(summary, json_object_get(result, "states")));
    json_t *remarked = json_object_get(result, "remarked");
    if (json_array_size(remarked) > 0 && !json_has(summary, "remarked"))
        json_object_set(summary, "remarked", remarked);
}

/* Counts the page's jobs that were pruned before the daemon got the call, or got it again. */
static void add_pruned(json_t *summary, json_t *page, const json_t *result)
{
    json_auto_t *pages = json_pack("[O]", page);
    const json_int_t pruned = ids_count(pages) - json_get_int(result, "total");
    if (pruned <= 0)
        return;
    add_count(summary, "total", pruned);
    add_count(summary, "pruned", pruned);
    const json_int_t rest = pruned - add_states(summary, json_object_get(result, "pruned_states"));
    json_auto_t *span = ids_span(pages);
    const bool remembered = json_get_int(span, "last") <= json_get_int(result, "last_id") &&
                            json_has(result, "forgotten_up_to") &&
                            json_get_int(result, "forgotten_up_to") < json_get_int(span, "first");
    if (rest > 0 && remembered)
        add_count(json_object_get(summary, "states"), "succeeded", rest);
    else if (rest > 0)
        add_count(summary, "unknown", rest);
}

static json_t *summarize(const struct call *calls, size_t count)
{
    json_t *summary = json_pack("{si s{} sn}", "total", 0, "states", "first");
    for (const struct call *call = calls; call < calls + count; call++)
        add_page(summary, call->answered ? rpc_result(call) : call->progress);
    return summary;
}

/* Notes the first job to end, as the answers come. */
static size_t count_answers(const struct call *calls, size_t count, json_int_t *first)
{
    size_t answers = 0;
    for (const struct call *call = calls; call < calls + count; call++) {
        answers += call->answered;
        if (call->answered && !*first)
            *first = json_get_int(rpc_result(call), "first");
    }
    return answers;
}

/* Waits until there is an answer, or it is time to draw. False if conn->deadline has passed. */
static bool advance(struct conn *conn, struct call *calls, size_t count, struct progress *progress)
{
    int64_t deadline = conn->deadline, draw_at = clock_monotonic_ms() + PROGRESS_EVERY_MS;
    bool drawing = progress->bar && draw_at < deadline;
    conn->deadline = drawing ? draw_at : deadline;
    enum conn_event event = rpc_advance(conn, calls, count);
    conn->deadline = deadline;
    if (event == CONN_READY)
        return true;
    if (event != CONN_DEADLINE)
        rpc_die_of(conn, event);
    if (drawing) {
        json_auto_t *now = summarize(calls, count);
        progress_draw(progress, json_object_get(now, "states"), json_get_int(now, "total"), false);
    } else {
        rpc_settle(conn, calls, count);
    }
    return drawing;
}

json_t *await_jobs(struct conn *conn, const json_t *pages, bool any, struct progress *progress)
{
    size_t count = json_array_size(pages), needed = any && count > 0 ? 1 : count;
    AUTO_FREE struct call *calls = xcalloc(count + 1, sizeof *calls);
    for (size_t i = 0; i < count; i++)
        calls[i] = rpc_new("job.await",
                           json_pack("{sO sb sb}", "ids", json_array_get(pages, i), "any", any,
                                     "progress", progress->bar),
                           RESEND_READ);
    size_t answers = 0;
    json_int_t first = 0;
    for (bool in_time = true; in_time && answers < needed;) {
        in_time = advance(conn, calls, count, progress);
        answers = count_answers(calls, count, &first);
    }
    report_status(NULL);
    json_t *summary = answers >= needed ? summarize(calls, count) : NULL;
    if (summary && first)
        json_set_int(summary, "first", first);
    for (size_t i = 0; i < count; i++) {
        /* A job that is pruned already was the first to end, and its id is not known. */
        if (summary && any && json_object_size(json_object_get(calls[i].result, "pruned_states")))
            json_object_set_new(summary, "first", json_null());
        if (summary && !any)
            add_pruned(summary, json_array_get(pages, i), calls[i].result);
        rpc_free(&calls[i]);
    }
    return summary;
}
