#include "client/follow.h"

#include "client/job.h"
#include "client/member.h"
#include "client/report.h"
#include "common/json.h"
#include "common/units.h"

static const char *const offset_names[STREAM_COUNT] = {"stdout_offset", "stderr_offset"};

struct call follow_call(const struct follow *follow)
{
    json_t *params = json_pack("{sI sb}", "id", follow->id, "follow", follow->wait);
    if (follow->attempt)
        member_set_int(params, "attempt", follow->attempt);
    if (!follow->begun && follow->tail != UNBOUNDED)
        member_set_int(params, "tail", follow->tail);
    for (enum stream stream = 0; follow->begun && stream < STREAM_COUNT; stream++)
        member_set_int(params, offset_names[stream], follow->offset[stream]);
    return rpc_new("job.output", params, RESEND_READ);
}

static bool write_part(struct follow *follow, const json_t *part)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_BUFFER struct buffer bytes = {0};
        json_bytes_read(json_object_get(part, sink_stream_names[stream]), &bytes);
        follow->offset[stream] = member_int(part, offset_names[stream]);
        if (!follow->begun)
            follow->start[stream] = follow->offset[stream] - (json_int_t)bytes.length;
        sink_write(&follow->sink, stream, buffer_text(&bytes), bytes.length);
    }
    follow->attempt = member_int(part, "attempt");
    follow->begun = true;
    return !follow->sink.failure;
}

bool follow_report_cut(json_int_t id, const json_t *output, const json_int_t start[STREAM_COUNT])
{
    bool cut = false;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const json_t *total = json_object_get(output, sink_stream_names[stream]);
        json_int_t dropped = member_int(total, "dropped"), at = member_int(total, "cut_at");
        if (dropped == 0 || at < start[stream])
            continue;
        report_note("the %s of job %lld was cut: %lld bytes (%s) are missing after byte %lld",
                    sink_stream_names[stream], id, dropped, size_format(dropped).text, at);
        cut = true;
    }
    return cut;
}

/* Whether the log ended before the size that was recorded, as when its file was deleted. */
static bool report_gone(const struct follow *follow, const json_t *output)
{
    bool gone = false;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        json_int_t bytes = member_int(json_object_get(output, sink_stream_names[stream]), "bytes");
        if (follow->offset[stream] >= bytes)
            continue;
        report_note("the %s of job %lld is gone: the state folder has %lld of its %lld bytes",
                    sink_stream_names[stream], follow->id, follow->offset[stream], bytes);
        gone = true;
    }
    return gone;
}

/* Whether there is another attempt to go on with. */
static bool end_attempt(struct follow *follow, const json_t *part)
{
    json_decref(follow->job);
    follow->job = json_incref(json_object_get(part, "job"));
    sink_finish(&follow->sink);
    follow->cut |= follow_report_cut(follow->id, json_object_get(part, "output"), follow->start);
    follow->cut |= report_gone(follow, json_object_get(part, "output"));
    if (!follow->later_attempts ||
        (job_is_final(follow->job) && member_int(follow->job, "attempt") <= follow->attempt))
        return false;
    follow->attempt++;
    follow->begun = false;
    follow->tail = UNBOUNDED;
    return true;
}

bool follow_take(struct follow *follow, const json_t *part)
{
    if (!write_part(follow, part))
        return false;
    return member_bool(part, "ended") ? end_attempt(follow, part)
                                      : follow->wait || member_bool(part, "more");
}

enum link_event follow_job(struct link *link, struct follow *follow)
{
    for (bool more = true; more;) {
        AUTO_CALL struct call call = follow_call(follow);
        enum link_event event = rpc_advance(link, &call, 1);
        if (event != LINK_READY)
            return event;
        more = follow_take(follow, rpc_result(&call));
    }
    return sink_finish(&follow->sink) ? LINK_READY : LINK_NO_READER;
}
