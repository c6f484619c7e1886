/* event.subscribe: a call that is never answered, and gets a notification for each change.
 *
 * A turn's events gather in their stream, and go through the outbox together, so none is seen
 * before it is stored. Once a reader has too much unread, its events are only counted, until it has
 * read the rest and is told the count. A failed commit ends the call, as it does all that wait. */
#include "daemon/api/events.h"

#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/limits.h"
#include "daemon/api/handlers.h"
#include "daemon/api/pool_record.h"
#include "daemon/api/record.h"
#include "daemon/api/schedule_record.h"
#include "daemon/api/selection.h"
#include "daemon/store/keyed_members.h"
#include "daemon/store/match.h"

/* Each stream adds to the work of every change, so it counts for much. */
#define STREAM_BYTES (512 << 10)

struct event_stream {
    LIST_ENTRY(event_stream) link;
    struct call *call; /* NULL once it has ended, while deliveries are still on their way */
    struct selector selector;
    struct observer observer;
    struct buffer fresh; /* this turn's lines */
    size_t queued;       /* bytes in its deliveries */
    int64_t missed;
};

struct delivery {
    struct effect effect;
    struct event_stream *stream;
    struct buffer lines;
};

static LIST_HEAD(, event_stream) streams;

static size_t backlog(const struct event_stream *stream)
{
    const struct connection *connection = stream->call->connection;
    return stream->fresh.length + stream->queued + connection->out.length;
}

/* Counts the event as missed if there is none. */
static bool find_room(struct event_stream *stream)
{
    const bool room = !stream->missed && backlog(stream) < LIMIT_EVENT_BYTES;
    stream->missed += !room;
    return room;
}

/* Takes `members`, which may be NULL. */
static void format(struct buffer *out, const struct call *call, const char *type, json_t *members)
{
    json_t *event = json_pack("{ss so}", "type", type, "time", json_time(clock_wall_ms()));
    json_object_update_new(event, members);
    json_auto_t *message = json_pack("{ss ss s{sO? so}}", "jsonrpc", "2.0", "method", "event",
                                     "params", "request", call->id, "event", event);
    json_append_line(out, message);
}

static bool fits(const char *wanted, const char *value)
{
    return !wanted || strcmp(wanted, value) == 0;
}

static bool is_of_jobs_only(const struct selector *selector)
{
    return selector->ranges || selector->batch || selector->states != STATES_ALL ||
           selector->since || selector->until || selector->match;
}

static bool fits_batch(struct store *store, int64_t batch, const struct job *job)
{
    return !batch || batch == job->batch ||
           (job->spec.key.length && store_keyed_next_batch(store, job->id, batch - 1) == batch);
}

static bool fits_job(struct store *store, const struct selector *selector, const struct job *job)
{
    return selector_has_user(selector, job->uid) && (selector->states & STATES(job_state(job))) &&
           selector_has_time(selector, state_is_final(job_state(job)) ? job->latest.finished_at
                                                                      : job->submitted_at) &&
           selector_has_id(selector, job->id) && fits_batch(store, selector->batch, job) &&
           fits(selector->pool, buffer_text(&job->spec.pool)) &&
           fits(selector->name, buffer_text(&job->spec.name)) &&
           (!selector->match || match_job(selector->match, &job->spec));
}

static void on_job(struct watch *watch, const struct job *job, enum job_state from)
{
    struct event_stream *stream = CALL_OF(watch)->state;
    if (fits_job(engine->store, &stream->selector, job) && find_room(stream))
        format(&stream->fresh, stream->call, "job",
               json_pack("{ss? so}", "from", from == STATE_NEW ? NULL : state_name(from), "job",
                         record_of_job(job)));
}

static void on_pool(struct observer *observer, const struct hosted_pool *pool, const char *change)
{
    struct event_stream *stream = CONTAINER_OF(observer, struct event_stream, observer);
    const struct selector *selector = &stream->selector;
    if (is_of_jobs_only(selector) || selector->name || !fits(selector->pool, pool->name) ||
        !find_room(stream))
        return;
    json_t *record = pool_record(stream->call, pool);
    /* Events end up in logs and chat rooms. */
    json_object_set_new(json_object_get(record, "worker"), "env", json_null());
    format(&stream->fresh, stream->call, "pool",
           json_pack("{ss so}", "change", change, "pool", record));
}

static void on_schedule(struct observer *observer, const struct hosted_schedule *schedule,
                        const char *change)
{
    struct event_stream *stream = CONTAINER_OF(observer, struct event_stream, observer);
    const struct selector *selector = &stream->selector;
    const struct schedule_row *row = &schedule->row;
    if (!is_of_jobs_only(selector) && selector_has_user(selector, row->uid) &&
        fits(selector->pool, row->pool) && fits(selector->name, row->name) && find_room(stream))
        format(&stream->fresh, stream->call, "schedule",
               json_pack("{ss so}", "change", change, "schedule", schedule_record(schedule)));
}

static void free_if_done(struct event_stream *stream)
{
    if (!stream->call && !stream->queued)
        free(stream);
}

static void deliver(struct effect *effect, const struct error *failure)
{
    struct delivery *delivery = CONTAINER_OF(effect, struct delivery, effect);
    struct event_stream *stream = delivery->stream;
    if (stream->call && !failure)
        connection_send(stream->call->connection, delivery->lines.data, delivery->lines.length);
    stream->queued -= delivery->lines.length;
    free_if_done(stream);
    buffer_free(&delivery->lines);
    free(delivery);
}

void events_queue(void)
{
    struct event_stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        if (!stream->fresh.length)
            continue;
        struct delivery *delivery = xcalloc(1, sizeof(*delivery));
        *delivery = (struct delivery){{.fire = deliver, .durable = true}, stream, stream->fresh};
        stream->queued += stream->fresh.length;
        stream->fresh = (struct buffer){0};
        outbox_add(&delivery->effect);
    }
}

bool events_report_missed(void)
{
    bool told = false;
    struct event_stream *stream;
    LIST_FOREACH (stream, &streams, link) {
        if (!stream->missed || backlog(stream))
            continue;
        AUTO_BUFFER struct buffer line = {0};
        format(&line, stream->call, "missed",
               json_pack("{sI}", "count", (json_int_t)stream->missed));
        connection_send(stream->call->connection, line.data, line.length);
        stream->missed = 0;
        told = true;
    }
    return told;
}

static void release(void *state)
{
    struct event_stream *stream = state;
    LIST_REMOVE(stream, link);
    observer_remove(&stream->observer);
    selector_free(&stream->selector);
    buffer_free(&stream->fresh);
    stream->call = NULL;
    free_if_done(stream);
}

bool event_subscribe(struct call *call, const json_t *params, struct error *error)
{
    struct event_stream *stream = xcalloc(1, sizeof(*stream));
    struct selector *selector = &stream->selector;
    stream->call = call;
    stream->observer = (struct observer){.pool = on_pool, .schedule = on_schedule};
    LIST_INSERT_HEAD(&streams, stream, link);
    observer_add(&stream->observer);
    call_watch(call, 0, on_job);
    call_own(call, stream, release);
    if (!selection_read(call, params, NULL, false, selector, error))
        return false;
    /* A batch was narrowed to the ids that it has now, and it may get more. */
    if (selector->batch && !json_is_array(json_object_get(params, "ids")))
        selector->ranges[0] = (struct id_range){1, INT64_MAX};
    format(&stream->fresh, call, "subscribed", NULL);
    return call_park(call, PARKED_WAITING, STREAM_BYTES + selection_bytes(selector), error);
}
