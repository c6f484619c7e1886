#include "client/metrics/metrics.h"

#include "client/io/json.h"
#include "client/rpc/rpc.h"
#include "client/view/resource.h"
#include "client/view/timestamp.h"
#include "common/clock.h"

static void write_gauge(struct buffer *out, const char *name, const char *help, int64_t value)
{
    metric_head(out, "", name, "gauge", help);
    buffer_printf(out, "poold_%s %lld\n", name, (long long)value);
}

static void write_health(struct buffer *out, struct conn *conn)
{
    json_auto_t *info = rpc_read(conn, "daemon.info", NULL);
    write_gauge(out, "failing", "1 while the daemon cannot write its store, and starts nothing.",
                json_text_is(info, "state", "failing"));
    write_gauge(out, "paused", "1 until a daemon that was started with --paused is resumed.",
                json_text_is(info, "state", "paused"));
    write_gauge(out, "disk_low", "1 while its disk is too full to take a job.",
                json_get_bool(info, "disk_low"));
    write_gauge(out, "notices_owed", "Notices that are yet to be sent.",
                json_get_int(info, "notices_owed"));
    write_gauge(out, "notices_failing", "Those of them whose latest try failed.",
                json_get_int(info, "notices_failing"));
    write_gauge(out, "start_timestamp_seconds", "When the daemon started.",
                json_get_time(info, "started_at") / 1000);
    write_gauge(out, "metrics_timestamp_seconds", "When the daemon gave these metrics.",
                clock_wall_ms() / 1000);
}

static void write_holders(struct buffer *out, const json_t *resources)
{
    metric_head(out, "resource_", "held", "gauge", "How much of it a user's running jobs hold.");
    ARRAY_FOREACH (resource, resources) {
        json_auto_t *users = resource_by_user(resource);
        const char *name;
        const json_t *user;
        json_object_foreach (users, name, user) {
            buffer_printf(out, "poold_resource_held{");
            metric_label(out, "resource", json_get_text(resource, "name"));
            metric_label(out, "user", name);
            metric_end(out, json_object_get(user, "amount"));
        }
    }
}

static void write_resources(struct buffer *out, struct conn *conn)
{
    static const struct metric figures[] = {
        {"capacity", "total", "How much there is of it. Memory is in bytes."},
        {"used", "used", "How much of it running jobs hold."},
    };
    AUTO_CALL struct call call = rpc_new("resource.list", NULL, RESEND_READ);
    rpc_finish(conn, &call); /* an older daemon refuses it */
    for (const struct metric *figure = figures; figure < figures + COUNT_OF(figures); figure++) {
        metric_head(out, "resource_", figure->name, "gauge", figure->help);
        ARRAY_FOREACH (resource, json_object_get(call.result, "resources")) {
            buffer_printf(out, "poold_resource_%s{resource=\"%s\"", figure->name,
                          json_get_text(resource, "name"));
            metric_end(out, json_object_get(resource, figure->key));
        }
    }
    write_holders(out, json_object_get(call.result, "resources"));
}

void metrics_of_daemon(struct buffer *out, struct conn *conn)
{
    write_health(out, conn);
    write_resources(out, conn);
}
