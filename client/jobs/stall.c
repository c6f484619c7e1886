#include "client/jobs/stall.h"

#include <stdlib.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "common/clock.h"

enum { SLOW_MS = 1000, MAX_HOPS = 8 };

static json_t *watched;

json_int_t stall_own_job(struct conn *conn)
{
    const char *job = getenv("POOLD_JOB_ID"), *socket = getenv("POOLD_SOCKET");
    return job && socket && strcmp(socket, conn_paths(conn)->socket) == 0 ? strtoll(job, NULL, 10)
                                                                          : 0;
}

static void explain(struct conn *conn, const json_t *why)
{
    static const char *const causes[] = {"held",      "paused", "pool-missing",
                                         "no-worker", "load",   "memory-free"};
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (json_text_is(why, "cause", causes[i]))
            report_hint("job %lld does not start: %s; %s", json_get_int(why, "id"),
                        json_get_text(why, "reason"), json_get_text(why, "advice"));
    const json_t *parents = json_object_get(why, "waits_for");
    const json_int_t own = stall_own_job(conn);
    for (size_t i = 0; own && i < json_array_size(parents); i++)
        if (json_int_at(parents, i) == own)
            report_hint("job %lld depends on job %lld, which this wait keeps from ending",
                        json_get_int(why, "id"), own);
}

static enum conn_event on_slow(struct conn *conn)
{
    if (json_array_size(watched) == 0)
        return CONN_READY;
    AUTO_CALL struct call list =
        rpc_new("job.list",
                json_pack("{sO s[ss] si}", "ids", json_array_get(watched, 0), "state", "waiting",
                          "queued", "limit", 1),
                RESEND_READ);
    enum conn_event event = rpc_advance(conn, &list, 1);
    const json_t *job = json_array_get(json_object_get(list.result, "jobs"), 0);
    /* The cause may lie with what the job depends on. */
    json_int_t id = json_get_int(job, "id");
    for (int hops = 0; id && hops < MAX_HOPS; hops++) {
        AUTO_CALL struct call why = rpc_new("job.why", json_pack("{sI}", "id", id), RESEND_READ);
        event = rpc_advance(conn, &why, 1);
        explain(conn, why.result);
        id = json_int_at(json_object_get(why.result, "waits_for"), 0);
    }
    return event;
}

void stall_watch(struct conn *conn, json_t *pages)
{
    json_decref(watched);
    watched = json_incref(pages);
    conn->on_slow = pages ? on_slow : NULL;
    conn->slow_at = clock_monotonic_ms() + SLOW_MS;
}
