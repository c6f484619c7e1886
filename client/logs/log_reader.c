/* Output comes in parts from job.output. When one says that more is waiting, we catch up through
 * the log files of job.open, if we get them, and go back to job.output for the rest and the end. */
#include "client/logs/log_reader.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/logs/log_copy.h"
#include "client/view/job.h"
#include "common/units.h"

enum { LARGE_BYTES = 8 << 10 };

static const char *const offset_names[STREAM_COUNT] = {"stdout_offset", "stderr_offset"};

void log_reader_expect(struct log_reader *reader, const json_t *job)
{
    const json_t *output = json_object_get(job, "output");
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        reader->behind |=
            json_get_int(json_object_get(output, stream_names[stream]), "bytes") > LARGE_BYTES;
    reader->begun = reader->behind;
    reader->attempt = reader->behind ? json_get_int(job, "attempt") : 0;
}

struct call log_reader_call(const struct log_reader *reader)
{
    if (reader->behind)
        return rpc_new("job.open",
                       json_pack("{sI sI}", "id", reader->id, "attempt", reader->attempt),
                       RESEND_READ);
    json_t *params = json_pack("{sI sb}", "id", reader->id, "follow", reader->wait);
    if (reader->attempt)
        json_set_int(params, "attempt", reader->attempt);
    if (!reader->begun && reader->tail != UNBOUNDED)
        json_set_int(params, "tail", reader->tail);
    for (enum stream stream = 0; reader->begun && stream < STREAM_COUNT; stream++)
        json_set_int(params, offset_names[stream], reader->offset[stream]);
    return rpc_new("job.output", params, RESEND_READ);
}

static bool write_part(struct log_reader *reader, const json_t *part)
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_BUFFER struct buffer bytes =
            json_to_buffer(json_object_get(part, stream_names[stream]));
        reader->offset[stream] = json_get_int(part, offset_names[stream]);
        if (!reader->begun)
            reader->start[stream] = reader->offset[stream] - (json_int_t)bytes.length;
        log_writer_write(&reader->writer, stream, buffer_text(&bytes), bytes.length);
    }
    reader->attempt = json_get_int(part, "attempt");
    reader->begun = true;
    return !reader->writer.failure;
}

bool log_report_cut(json_int_t id, const json_t *output, const json_int_t start[STREAM_COUNT])
{
    bool cut = false;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const json_t *total = json_object_get(output, stream_names[stream]);
        json_int_t dropped = json_get_int(total, "dropped"), at = json_get_int(total, "cut_at");
        if (dropped == 0 || at < start[stream])
            continue;
        report_note("the %s of job %lld was cut: %lld bytes (%s) are missing after byte %lld",
                    stream_names[stream], id, dropped, size_format(dropped).text, at);
        cut = true;
    }
    return cut;
}

/* Whether the log ended before the size that was recorded, as when its file was deleted. */
static bool report_gone(const struct log_reader *reader, const json_t *output)
{
    bool gone = false;
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        json_int_t bytes = json_get_int(json_object_get(output, stream_names[stream]), "bytes");
        if (reader->offset[stream] >= bytes)
            continue;
        report_note("the %s of job %lld is gone: the state folder has %lld of its %lld bytes",
                    stream_names[stream], reader->id, reader->offset[stream], bytes);
        gone = true;
    }
    return gone;
}

/* Whether there is another attempt to go on with. */
static bool end_attempt(struct log_reader *reader, const json_t *part)
{
    json_decref(reader->job);
    reader->job = json_incref(json_object_get(part, "job"));
    log_writer_finish(&reader->writer);
    reader->cut |= log_report_cut(reader->id, json_object_get(part, "output"), reader->start);
    reader->cut |= report_gone(reader, json_object_get(part, "output"));
    if (!reader->later_attempts ||
        (job_is_final(reader->job) && json_get_int(reader->job, "attempt") <= reader->attempt))
        return false;
    reader->attempt++;
    reader->begun = false;
    reader->tail = UNBOUNDED;
    return true;
}

bool log_reader_take(struct log_reader *reader, const struct call *call)
{
    if (reader->behind) {
        reader->behind = log_copy(call, reader->offset, &reader->writer);
        return !reader->writer.failure;
    }
    const json_t *part = rpc_result(call);
    if (!write_part(reader, part))
        return false;
    reader->behind = json_get_bool(part, "more");
    return json_get_bool(part, "ended") ? end_attempt(reader, part)
                                        : reader->wait || reader->behind;
}

enum conn_event log_reader_run(struct conn *conn, struct log_reader *reader)
{
    for (bool more = true; more;) {
        AUTO_CALL struct call call = log_reader_call(reader);
        enum conn_event event = rpc_advance(conn, &call, 1);
        if (event != CONN_READY)
            return event;
        more = log_reader_take(reader, &call);
    }
    return log_writer_finish(&reader->writer) ? CONN_READY : CONN_NO_READER;
}
