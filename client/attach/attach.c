#include "client/attach/attach.h"

#include <unistd.h>

#include "client/attach/session.h"
#include "client/io/interrupt.h"
#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/job.h"
#include "common/terminal_packet.h"
#include "common/units.h"

enum { RECENT_LINES = 100 };

static enum conn_event ask(struct conn *conn, const struct log_reader *reader, struct call *call)
{
    *call =
        rpc_new("job.attach", json_pack("{sI sI}", "id", reader->id, "attempt", reader->attempt),
                RESEND_READ);
    const enum conn_event event = rpc_advance(conn, call, 1);
    if (event == CONN_READY)
        rpc_result(call);
    return event;
}

static void move_reader(struct log_reader *reader, int64_t shown)
{
    reader->begun = shown >= 0;
    reader->offset[STREAM_STDOUT] = shown;
    reader->offset[STREAM_STDERR] = 0;
    reader->tail = shown >= 0 ? UNBOUNDED : RECENT_LINES;
}

/* Sets *event unless it is only for the session's end to tell what comes next. */
static enum session_end join(struct conn *conn, struct log_reader *reader, struct session *session,
                             enum conn_event *event)
{
    enum session_end end;
    while ((end = session_run(session)) == SESSION_BEHIND) {
        move_reader(reader, session->shown);
        reader->wait = false;
        *event = log_reader_run(conn, reader);
        session->shown = reader->offset[STREAM_STDOUT];
        if (*event != CONN_READY || reader->job)
            return SESSION_ENDED;
    }
    if (end == SESSION_SIGNALLED)
        conn->signal = interrupt_take();
    if (end == SESSION_SIGNALLED || end == SESSION_NO_READER)
        *event = end == SESSION_SIGNALLED ? CONN_SIGNALLED : CONN_NO_READER;
    return end;
}

/* The record comes once the attempt is over. */
static enum conn_event await_record(struct conn *conn, struct log_reader *reader)
{
    AUTO_CALL struct call call = {0};
    const enum conn_event event = ask(conn, reader, &call);
    reader->job = json_incref(json_object_get(call.result, "job"));
    return event;
}

static enum conn_event follow_attempt(struct conn *conn, struct log_reader *reader,
                                      struct attachment *attachment, int64_t from)
{
    AUTO_CALL struct call call = {0};
    enum conn_event event = ask(conn, reader, &call);
    struct session session = {.socket = call.descriptors.fds[0],
                              .keys = attachment->keys,
                              .ends_input = attachment->is_whole,
                              .is_lossless = attachment->is_whole && !isatty(STDOUT_FILENO),
                              .shown = from,
                              .writer = &reader->writer};
    const enum session_end end = event == CONN_READY && call.descriptors.count == 1
                                     ? join(conn, reader, &session, &event)
                                     : SESSION_BROKEN;
    descriptors_close(&call.descriptors);
    buffer_free(&session.typed);
    attachment->keys = session.keys;
    attachment->detached = end == SESSION_DETACHED;
    if (session.has_skipped)
        report_note(
            "some output came too fast, and was skipped; `poolctl logs %lld` has what was kept",
            reader->id);
    reader->cut |= session.has_skipped && session.is_lossless;
    reader->wait = true;
    move_reader(reader, session.shown);
    if (event != CONN_READY || attachment->detached || reader->job)
        return event;
    return end == SESSION_ENDED ? await_record(conn, reader) : log_reader_run(conn, reader);
}

enum conn_event attach_run(struct conn *conn, struct log_reader *reader,
                           struct attachment *attachment)
{
    reader->later_attempts = false;
    for (int64_t from = attachment->is_whole ? 0 : TERMINAL_FROM_RECENT;; from = 0) {
        json_decref(reader->job);
        reader->job = NULL;
        const enum conn_event event = follow_attempt(conn, reader, attachment, from);
        if (event != CONN_READY || attachment->detached ||
            (job_is_final(reader->job) && json_get_int(reader->job, "attempt") <= reader->attempt))
            return event;
        reader->attempt++;
    }
}
