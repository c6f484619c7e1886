
#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"

static void print_event(struct conn *conn, json_t *event)
{
    static bool subscribed_before;
    if (json_text_is(event, "type", "subscribed")) {
        conn->outage = (struct outage){0};
        if (subscribed_before) {
            report_warning("the daemon restarted or was cut off: events may have been missed");
            json_object_set_new(event, "type", json_string("gap"));
        }
        subscribed_before = true;
    } else if (json_text_is(event, "type", "missed")) {
        report_warning("the reader fell behind, and missed %lld events",
                       json_get_int(event, "count"));
    }
    AUTO_BUFFER struct buffer line = {0};
    output_append_json(&line, event);
    puts(line.data);
    output_flush();
}

static int events_run(struct invocation *invocation)
{
    struct conn *conn = invocation->conn;
    AUTO_CALL struct call call =
        rpc_new("event.subscribe", selector_read(invocation, 0), RESEND_READ);
    conn->on_event = print_event;
    conn->watch_stdout = true;
    enum conn_event event = rpc_advance(conn, &call, 1);
    if (event == CONN_NO_READER)
        return 0;
    if (event != CONN_READY)
        rpc_die_of(conn, event);
    /* The only answer is a refusal. */
    rpc_result(&call);
    return 0;
}

const struct command command_events = {
    .name = "events",
    .topic = TOPIC_WATCHING,
    ANY_OPERANDS("[SELECTOR]"),
    .summary = "Print a JSON line for each change of a job, pool or schedule",
    .details = SELECTOR_HELP "Lines of type \"missed\" and \"gap\" say that events were lost.\n",
    .examples = "poolctl events --pool build\n"
                "poolctl events --state failed | jq --unbuffered '.job.id // empty'\n",
    .groups = {&selector_group},
    .run = events_run,
};
