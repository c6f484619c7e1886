#include "daemon/api/record.h"

#include "common/json.h"
#include "daemon/engine/users.h"
#include "daemon/engine/why.h"
#include "daemon/engine/workers.h"
#include "daemon/store/batches.h"
#include "daemon/store/edges.h"

/* A record lists the latest of a job's attempts, up to this many. */
#define ATTEMPTS_SHOWN 1000
#define NOTICES_SHOWN 10

static json_t *integer_if(bool known, int64_t value)
{
    return known ? json_integer(value) : json_null();
}

static json_t *label(const struct buffer *text)
{
    return text->length ? json_stringn(text->data, text->length) : json_null();
}

static json_t *stream_total(const struct stream_total *total)
{
    return json_pack("{sI sI so}", "bytes", (json_int_t)total->kept, "dropped",
                     (json_int_t)total->dropped, "cut_at",
                     integer_if(total->dropped, total->cut_at));
}

json_t *record_of_output(const struct attempt *attempt)
{
    if (!attempt->started_at || !attempt->finished_at)
        return json_null();
    return json_pack("{so so}", "stdout", stream_total(&attempt->streams[STREAM_STDOUT]), "stderr",
                     stream_total(&attempt->streams[STREAM_STDERR]));
}

static json_t *card_ids(const struct buffer *cards)
{
    AUTO_FREE char *copy = cards->length ? xstrdup(cards->data) : NULL;
    json_t *ids = copy ? json_array() : json_null();
    for (char *rest = copy; rest;)
        json_array_append_new(ids, json_sentence(strsep(&rest, ",")));
    return ids;
}

static void put_attempt(json_t *record, const struct attempt *attempt)
{
    put(record, "state", json_string(state_name((enum job_state)attempt->state)));
    put(record, "reason", json_sentence(buffer_text(&attempt->reason)));
    put(record, "attempt", json_integer(attempt->number));
    put(record, "worker", integer_or_null(attempt->slot));
    put(record, "slot", integer_or_null(attempt->job_slot));
    put(record, "backend_id", integer_or_null(attempt->backend_id));
    put(record, "node", json_sentence(buffer_text(&attempt->node)));
    put(record, "exit_code", integer_if(attempt->exit_code >= 0, attempt->exit_code));
    put(record, "signal", integer_or_null(attempt->signal));
    put(record, "queued_at", json_time(attempt->queued_at));
    put(record, "started_at", json_time(attempt->started_at));
    put(record, "finished_at", json_time(attempt->finished_at));
    put(record, "cpu_seconds",
        attempt->cpu_us < 0 ? json_null() : json_real((double)attempt->cpu_us / 1e6));
    put(record, "max_rss_bytes", integer_if(attempt->max_rss_bytes >= 0, attempt->max_rss_bytes));
    put(record, "peak_memory_bytes", integer_or_null(attempt->peak_memory));
    put(record, "reserved_memory_bytes", integer_or_null(attempt->reserved_memory));
    put(record, "gpu_ids", card_ids(&attempt->cards));
    put(record, "output", record_of_output(attempt));
}

static void put_spec(json_t *record, const struct job_spec *spec)
{
    if (spec->argv.length) {
        put(record, "argv", json_words(&spec->argv));
    } else {
        put(record, "command", json_bytes(spec->command.data, spec->command.length));
        put(record, "args", json_words(&spec->args));
    }
    field_write(&job_fields, JOB_CWD, spec, record);
    field_write(&job_fields, JOB_PRIORITY, spec, record);
    job_spec_write_settings(spec, record);
}

json_t *record_of_parent(int64_t parent)
{
    const struct batch *batch = parent < 0 ? store_batch(engine->store, -parent) : NULL;
    return batch ? json_sprintf("@%s", batch->name) : json_integer(parent);
}

void record_add_dependencies(const struct job *job, unsigned statuses, json_t *record)
{
    struct edge_list edges = {0};
    store_edges_to(engine->store, job->id, statuses, SIZE_MAX, &edges);
    for (size_t i = 0; i < edges.count; i++) {
        const char *name = edges.items[i].any ? "after_any" : "after";
        if (!json_object_get(record, name))
            put(record, name, json_array());
        json_array_append_new(json_object_get(record, name),
                              record_of_parent(edges.items[i].parent));
    }
    edge_list_free(&edges);
}

json_t *record_of_job(const struct job *job)
{
    const struct batch *batch = store_batch(engine->store, job->batch);
    json_t *record = json_object();
    put(record, "id", json_integer(job->id));
    put(record, "pool", label(&job->spec.pool));
    put(record, "name", label(&job->spec.name));
    put(record, "batch", batch ? json_string(batch->name) : json_null());
    put(record, "user",
        json_sentence(job->run_as.length ? job->run_as.data : users_name(job->uid)));
    put(record, "key", label(&job->spec.key));
    put_spec(record, &job->spec);
    put(record, "submitted_at", json_time(job->submitted_at));
    put_attempt(record, &job->latest);
    put(record, "pid", integer_or_null(workers_pid_of_job(job)));
    put(record, "paused", json_boolean(job->paused_at));
    put(record, "paused_at", json_time(job->paused_at));
    put(record, "held", json_boolean(job->spec.hold));
    put(record, "due_at", json_time(job->due_at));
    put(record, "cause", json_sentence(why_cause(job)));
    AUTO_BUFFER struct buffer progress = {0};
    if (job->latest.reason.length == 0)
        workers_describe(job, &progress);
    const char *reason = progress.length ? progress.data : why_in_brief(job);
    if (reason)
        put(record, "reason", json_sentence(reason));
    return record;
}

static void append_attempt(json_t *list, const struct attempt *attempt)
{
    json_t *record = json_object();
    put_attempt(record, attempt);
    json_array_append_new(list, record);
}

int64_t record_first_attempt(const struct job *job)
{
    return job->latest.number > ATTEMPTS_SHOWN ? job->latest.number - ATTEMPTS_SHOWN + 1 : 1;
}

json_t *record_of_attempts(const struct job *job)
{
    json_t *list = json_array();
    const int64_t last = job->latest.number;
    struct attempt past = {0};
    for (int64_t number = record_first_attempt(job); number <= last; number++) {
        if (number == last && job->latest.started_at)
            append_attempt(list, &job->latest);
        else if (store_attempt_load(engine->store, job->id, number, &past))
            append_attempt(list, &past);
    }
    attempt_clear(&past);
    return list;
}

json_t *record_of_states(const int64_t counts[STATE_COUNT])
{
    json_t *states = json_object();
    for (enum job_state state = 0; state < STATE_COUNT; state++)
        if (counts[state])
            put(states, state_name(state), json_integer(counts[state]));
    return states;
}

json_t *record_of_notices(struct subject subject)
{
    static const char *const states[] = {"owed", "sending", "sent", "given-up"};
    json_t *list = json_array();
    AUTO_NOTICE struct notice notice = {.id = INT64_MAX};
    while (json_array_size(list) < NOTICES_SHOWN &&
           store_notice_load(engine->store, store_notice_of(engine->store, subject, notice.id),
                             &notice))
        json_array_insert_new(list, 0,
                              json_pack("{ss ss sI so so so}", "by",
                                        notice.channel == CHANNEL_MAIL ? "mail" : "notify", "state",
                                        states[notice.state], "tries", (json_int_t)notice.tries,
                                        "tried_at", json_time(notice.tried_at), "due_at",
                                        json_time(notice.state == NOTICE_OWED ? notice.due_at : 0),
                                        "reason", json_sentence(buffer_text(&notice.reason))));
    return list;
}
