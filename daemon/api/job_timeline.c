/* job.timeline: a short row for each attempt, printed without building it as JSON first. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "daemon/api/handlers.h"
#include "daemon/api/record.h"
#include "daemon/api/selection.h"
#include "daemon/engine/task.h"

enum { PAGE_BYTES = 512 << 10, LABEL_BYTES = 80 };

struct timeline_params {
    uint64_t given;
    int64_t since, cursor;
};

struct timeline {
    struct sweep sweep;
    struct call *call;
    struct timeline_params params;
    struct job job; /* kept for its buffers */
    struct buffer rows;
    int64_t next; /* the first job of the next page, or 0 */
};

/* Its name and the start of its command, as a JSON string. */
static void append_label(struct buffer *out, const struct job_spec *spec)
{
    const struct buffer *const parts[] = {&spec->name, &spec->argv, &spec->command, &spec->args};
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        WORDS_FOREACH (word, parts[i]) {
            if (text.length > LABEL_BYTES)
                break;
            buffer_printf(&text, "%s%.*s%s", text.length ? " " : "", LABEL_BYTES + 1, word,
                          parts[i] == &spec->name ? ":" : "");
        }
    if (text.length > LABEL_BYTES) {
        text.length = LABEL_BYTES;
        while (text.length > 0 && (text.data[text.length] & 0xc0) == 0x80)
            text.length--;
        buffer_printf(&text, "\u2026");
    }
    json_auto_t *label = json_sentence(buffer_text(&text));
    json_append(out, label);
}

static void add_row(struct timeline *timeline, const struct attempt *attempt)
{
    const struct job *job = &timeline->job;
    if ((!attempt->queued_at && !attempt->started_at) ||
        (attempt->finished_at && attempt->finished_at < timeline->params.since))
        return;
    buffer_printf(
        &timeline->rows,
        "%s[%" PRId64 ",%" PRId64 ",\"%s\",%" PRId64 ",\"%s\",%" PRId64 ",%" PRId64 ",%" PRId64 ",",
        timeline->rows.length ? "," : "", job->id, attempt->started_at ? attempt->number : 0,
        buffer_text(&job->spec.pool), attempt->slot, state_name((enum job_state)attempt->state),
        attempt->queued_at, attempt->started_at, attempt->finished_at);
    append_label(&timeline->rows, &job->spec);
    buffer_append(&timeline->rows, "]", 1);
}

static void add_earlier_attempts(struct timeline *timeline)
{
    const struct job *job = &timeline->job;
    const int64_t last = job->latest.number - (job->latest.started_at != 0);
    struct attempt past = {0};
    for (int64_t number = record_first_attempt(job); number <= last; number++)
        if (store_attempt_load(engine->store, job->id, number, &past))
            add_row(timeline, &past);
    attempt_clear(&past);
}

static bool visit(struct sweep *sweep, const struct match *match)
{
    struct timeline *timeline = CONTAINER_OF(sweep, struct timeline, sweep);
    const size_t before = timeline->rows.length;
    if (before >= PAGE_BYTES) {
        timeline->next = match->id;
        return false;
    }
    if ((match->finished_at && match->finished_at < timeline->params.since) ||
        !store_job_load(engine->store, match->id, &timeline->job))
        return true;
    add_earlier_attempts(timeline);
    add_row(timeline, &timeline->job.latest);
    call_charge(timeline->call, timeline->rows.length - before);
    return true;
}

static void reply(struct task *task, const struct error *failure)
{
    struct timeline *timeline = CONTAINER_OF(task, struct timeline, sweep.task);
    if (failure) {
        call_fail(timeline->call, failure);
        return;
    }
    AUTO_BUFFER struct buffer page = {0};
    buffer_printf(&page, "{\"now\":%" PRId64 ",\"rows\":[%s],\"cursor\":", clock_wall_ms(),
                  buffer_text(&timeline->rows));
    if (timeline->next)
        buffer_printf(&page, "%" PRId64 "}", timeline->next);
    else
        buffer_printf(&page, "null}");
    call_reply_text(timeline->call, &page);
}

static void release(void *state)
{
    struct timeline *timeline = state;
    sweep_free(&timeline->sweep);
    job_free(&timeline->job);
    buffer_free(&timeline->rows);
    free(timeline);
}

bool job_timeline(struct call *call, const json_t *params, struct error *error)
{
    static const struct field fields[] = {
        {"since", FIELD_TIME, .offset = offsetof(struct timeline_params, since)},
        {"cursor", FIELD_INT, .offset = offsetof(struct timeline_params, cursor)},
    };
    static const struct field_table table = FIELD_TABLE(fields);
    struct timeline *timeline = xcalloc(1, sizeof(*timeline));
    struct sweep *sweep = &timeline->sweep;
    timeline->call = call;
    call_own(call, timeline, release);
    const struct field_target own = {&table, &timeline->params};
    if (!selection_read(call, params, &own, false, &sweep->selector, error))
        return false;
    sweep_init(sweep);
    if (timeline->params.cursor > 0)
        sweep->scan.first = timeline->params.cursor;
    sweep->visit = visit;
    sweep->task.done = reply;
    sweep->task.only_reads = true;
    call_park(call, PARKED_READING, selection_bytes(&sweep->selector), error);
    task_start_now(&sweep->task);
    return true;
}
