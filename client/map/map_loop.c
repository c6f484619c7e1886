/* One loop waits for the input and for the daemon. Whatever items have arrived go in the next
 * request, and more are read while it is under way, so a slow producer's items leave at once and a
 * fast one's by the thousand. The calls for output and for the bar's totals run beside it: a submit
 * that waits for room holds up neither. */
#include "client/map/map_loop.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/jobs/batch.h"
#include "client/jobs/ids.h"
#include "client/jobs/stall.h"
#include "client/map/options.h"
#include "common/clock.h"
#include "common/limits.h"

enum { KEEP_STEP = 1000, WIDTH_MOST = 1024, PRUNE_BYTES = 64 << 20 };

static bool is_submitting(const struct map_loop *map)
{
    return !map->bulk->stopped && (!map->feed->ended || map->feed->jobs.count > 0);
}

/* How many jobs may be made and not yet taken. A block takes room on the daemon's disk until its
 * job has ended, and so does its output until that is printed. */
static size_t room_for_jobs(const struct map_loop *map)
{
    if (!map_flags->pipe)
        return (size_t)2 * LIMIT_BULK_JOBS;
    const struct log_mux_counts counts = log_mux_counts(map->mux);
    const json_int_t to_run = 2 * (json_int_t)map->width + 1 - (map->count - counts.ended);
    const json_int_t to_print = (json_int_t)map->window - (map->count - counts.printed);
    return (size_t)MAX(MIN(MIN(to_run, to_print), LIMIT_UPLOADS - 1), 0);
}

static struct call next_request(const struct map_loop *map)
{
    struct row job;
    for (size_t at = 0; rows_next(&map->feed->jobs, &at, &job);)
        if (!bulk_add(map->bulk, job.words.data, strlen(job.words.data)))
            break;
    return bulk_submit_call(map->bulk);
}

static void take_ids(struct map_loop *map)
{
    struct conn *conn = map->bulk->conn;
    /* bulk_take() may run a job here, and make calls of its own for that. */
    conn->other_calls = map->calls;
    conn->other_call_count = map->call_count;
    const json_t *ids = bulk_take(map->bulk, &map->calls[MAP_CALL_SUBMIT]);
    conn->other_calls = NULL;
    ids_append(map->pages, ids);
    map->count += (json_int_t)json_array_size(ids);
    struct row job;
    for (size_t i = 0; i < json_array_size(ids) && rows_take(&map->feed->jobs, &job); i++) {
        const size_t before = strlen(job.words.data) + 1;
        if (map_flags->tag)
            rows_add(&map->tags, 0, job.words.data + before, job.words.length - before);
    }
    rpc_free(&map->calls[MAP_CALL_SUBMIT]);
}

static void advance_submit(struct map_loop *map)
{
    struct call *call = &map->calls[MAP_CALL_SUBMIT];
    if (map->bulk->stopped)
        return;
    feed_advance(map->feed, room_for_jobs(map), &map->calls[MAP_CALL_UPLOAD]);
    if (!call->method && map->feed->jobs.count > 0)
        *call = next_request(map);
}

static void advance_bar(struct map_loop *map)
{
    struct call *call = &map->calls[MAP_CALL_TOTALS];
    if (call->answered) {
        /* Not over the items that someone is typing. */
        if (!isatty(feed_input(map->feed)))
            progress_draw(map->progress, call->result, json_get_int(call->result, "total"),
                          is_submitting(map));
        rpc_free(call);
        map->totals_at = clock_monotonic_ms() + PROGRESS_EVERY_MS;
    } else if (map->totals_at != UNBOUNDED && clock_monotonic_ms() >= map->totals_at) {
        *call = batch_get_call(bulk_batch(map->bulk));
        map->totals_at = UNBOUNDED;
    }
}

static void note_printed(void *context, const struct log_reader *reader)
{
    struct map_loop *map = context;
    if (!json_text_is(reader->job, "state", "succeeded"))
        return;
    json_array_append_new(map->printed, json_pack("[II]", reader->id, reader->id));
    map->printed_bytes += reader->offset[STREAM_STDOUT] + reader->offset[STREAM_STDERR];
}

/* Or a filter would leave all its output on the daemon's disk. */
static void prune_printed(struct map_loop *map)
{
    struct call *call = &map->calls[MAP_CALL_PRUNE];
    if (call->answered)
        rpc_free(call);
    if (call->method ||
        (map->printed_bytes < PRUNE_BYTES && json_array_size(map->printed) < LIMIT_ID_RANGES / 2))
        return;
    *call = rpc_new("job.prune", json_pack("{sO}", "ids", map->printed), RESEND_CHANGE);
    json_array_clear(map->printed);
    map->printed_bytes = 0;
}

/* Keeps the jobs whose output is still to be printed from being pruned, and no others. */
static void keep_unread(const struct map_loop *map, json_int_t first)
{
    struct conn *conn = map->bulk->conn;
    if (!conn->keep || first - json_get_int(conn->keep, "first") >= KEEP_STEP)
        conn_keep(conn, json_pack("{sI ss}", "first", first, "batch", bulk_batch(map->bulk)));
}

static void wait_for_event(struct map_loop *map)
{
    struct conn *conn = map->bulk->conn;
    conn->wake_fd = map->bulk->stopped ? -1 : feed_input(map->feed);
    conn->deadline = map->totals_at;
    bool calling = false;
    for (size_t i = 0; i < map->call_count; i++)
        calling |= map->calls[i].method && !map->calls[i].answered;
    /* With no call under way, it does not matter whether the daemon is there. */
    enum conn_event event =
        calling ? rpc_advance(conn, map->calls, map->call_count) : conn_sleep(conn, UNBOUNDED);
    conn->wake_fd = -1;
    conn->deadline = UNBOUNDED;
    if (event == CONN_WOKEN)
        feed_read(map->feed);
    else if (event != CONN_READY && event != CONN_DEADLINE)
        rpc_die_of(conn, event);
}

/* Under --pipe, it also tells when jobs end. */
static void open_mux(struct map_loop *map)
{
    const bool unordered = map_flags->unordered || (map_flags->pipe && !map_flags->output);
    map->width = MIN(map->width, WIDTH_MOST);
    map->window = LOG_MUX_CALLS + (unordered || map_flags->pipe ? 2 * map->width : 0);
    map->call_count = MAP_CALL_OUTPUT + map->window;
    map->calls = xcalloc(map->call_count, sizeof *map->calls);
    map->count = ids_count(map->pages);
    map->printed = json_array();
    for (json_int_t i = 0; map_flags->tag && i < map->count; i++)
        rows_add(&map->tags, 0, "", 0);
    const struct log_mux_options options = {
        .reader.tail = UNBOUNDED,
        .window = map->window,
        .tag = map_flags->tag,
        .tags = &map->tags,
        .once_final = true,
        .unordered = unordered,
        .silent = !map_flags->output,
        .on_printed = map_flags->pipe ? note_printed : NULL,
        .context = map,
    };
    map->mux = log_mux_new(&options, map->pages, &map->calls[MAP_CALL_OUTPUT]);
}

void map_loop_run(struct map_loop *map)
{
    const bool follows = map_flags->output || map_flags->pipe;
    map->totals_at = map->progress->bar ? clock_monotonic_ms() + PROGRESS_EVERY_MS : UNBOUNDED;
    open_mux(map);
    stall_watch(map->bulk->conn, map->waits || follows ? map->pages : NULL);
    for (;;) {
        if (map->calls[MAP_CALL_SUBMIT].answered)
            take_ids(map);
        const bool printing = follows && log_mux_advance(map->mux) && map_flags->output;
        advance_submit(map);
        advance_bar(map);
        prune_printed(map);
        if (!printing && !is_submitting(map))
            break;
        if (follows)
            keep_unread(map, log_mux_first_unread(map->mux));
        wait_for_event(map);
    }
    map->cut = !log_mux_finish(map->mux);
    for (size_t i = 0; i < MAP_CALL_OUTPUT; i++)
        rpc_free(&map->calls[i]);
}

json_t *map_loop_selector(const struct map_loop *map)
{
    json_t *selector = json_pack("{ss}", "batch", bulk_batch(map->bulk));
    if (bulk_flags->append && !map_flags->resume)
        json_object_set(selector, "ids", map->pages);
    return selector;
}

void map_loop_free(struct map_loop *map)
{
    json_decref(map->pages);
    json_decref(map->printed);
    rows_free(&map->tags);
    free(map->calls);
}
