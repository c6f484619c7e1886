/* One loop waits for stdin and for the daemon. Whatever items have arrived go in the next request,
 * and more are read while it is under way, so a slow producer's items leave at once and a fast
 * one's by the thousand. The calls for output and for the bar's totals run beside it: a submit that
 * waits for room holds up neither. */
#include "client/bulk/map_loop.h"

#include <unistd.h>

#include "client/io/json.h"
#include "client/jobs/batch.h"
#include "client/jobs/ids.h"
#include "client/jobs/stall.h"
#include "common/clock.h"

enum { KEEP_STEP = 1000 };

static bool is_submitting(const struct map_loop *map)
{
    return !map->bulk->stopped && (!map->items->ended || map->items->count > 0);
}

static struct call next_request(const struct map_loop *map)
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer job = {0};
    const char *item = items_first(map->items);
    for (size_t i = 0; i < map->items->count; i++, item += strlen(item) + 1) {
        pattern_fill(map->pattern, item, map->bulk->taken + (long long)i + 1, &words);
        pattern_write_job(map->pattern, &words, &job);
        if (!bulk_add(map->bulk, job.data, job.length))
            break;
    }
    return bulk_submit_call(map->bulk);
}

static void take_ids(struct map_loop *map)
{
    struct conn *conn = map->bulk->conn;
    /* bulk_take() may run a job here, and make calls of its own for that. */
    conn->other_calls = map->calls;
    conn->other_call_count = MAP_CALL_COUNT;
    const json_t *ids = bulk_take(map->bulk, &map->calls[MAP_CALL_SUBMIT]);
    conn->other_calls = NULL;
    ids_append(map->pages, ids);
    items_drop(map->items, json_array_size(ids));
    rpc_free(&map->calls[MAP_CALL_SUBMIT]);
}

static void advance_submit(struct map_loop *map)
{
    struct call *call = &map->calls[MAP_CALL_SUBMIT];
    if (call->answered)
        take_ids(map);
    if (!call->method && !map->bulk->stopped && map->items->count > 0)
        *call = next_request(map);
}

static void advance_bar(struct map_loop *map)
{
    struct call *call = &map->calls[MAP_CALL_TOTALS];
    if (call->answered) {
        /* Not over the items that someone is typing. */
        if (map->items->ended || !isatty(STDIN_FILENO))
            progress_draw(map->progress, call->result, json_get_int(call->result, "total"),
                          is_submitting(map));
        rpc_free(call);
        map->totals_at = clock_monotonic_ms() + PROGRESS_EVERY_MS;
    } else if (map->totals_at != UNBOUNDED && clock_monotonic_ms() >= map->totals_at) {
        *call = batch_get_call(bulk_batch(map->bulk));
        map->totals_at = UNBOUNDED;
    }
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
    conn->wake_fd = !map->bulk->stopped && items_are_wanted(map->items) ? STDIN_FILENO : -1;
    conn->deadline = map->totals_at;
    bool calling = false;
    for (size_t i = 0; i < MAP_CALL_COUNT; i++)
        calling |= map->calls[i].method && !map->calls[i].answered;
    /* With no call under way, it does not matter whether the daemon is there. */
    enum conn_event event =
        calling ? rpc_advance(conn, map->calls, MAP_CALL_COUNT) : conn_sleep(conn, UNBOUNDED);
    conn->wake_fd = -1;
    conn->deadline = UNBOUNDED;
    if (event == CONN_WOKEN)
        items_read(map->items);
    else if (event != CONN_READY && event != CONN_DEADLINE)
        rpc_die_of(conn, event);
}

void map_loop_run(struct map_loop *map)
{
    static const struct log_mux_options final_output = {.reader.tail = UNBOUNDED,
                                                        .once_final = true};
    map->totals_at = map->progress->bar ? clock_monotonic_ms() + PROGRESS_EVERY_MS : UNBOUNDED;
    map->pages = json_array();
    stall_watch(map->bulk->conn, map->waits ? map->pages : NULL);
    struct log_mux *mux = log_mux_new(&final_output, map->pages, &map->calls[MAP_CALL_OUTPUT]);
    for (;;) {
        advance_submit(map);
        advance_bar(map);
        bool printing = map->print_output && log_mux_advance(mux);
        if (!printing && !is_submitting(map))
            break;
        if (map->print_output)
            keep_unread(map, log_mux_first_unread(mux));
        wait_for_event(map);
    }
    rpc_free(&map->calls[MAP_CALL_TOTALS]);
    map->cut = !log_mux_finish(mux);
}

json_t *map_loop_selector(const struct map_loop *map)
{
    json_t *selector = json_pack("{ss}", "batch", bulk_batch(map->bulk));
    if (bulk_flags->append)
        json_object_set(selector, "ids", map->pages);
    return selector;
}
