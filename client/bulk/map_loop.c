/* One loop waits for stdin and for the daemon. Whatever items have arrived go in the next request,
 * and more are read while it is under way, so a slow producer's items leave at once and a fast
 * one's by the thousand. The calls for output and for the bar's totals run beside it: a submit that
 * waits for room holds up neither. */
#include "client/bulk/feed.h"

#include <unistd.h>

#include "client/batch.h"
#include "client/gather.h"
#include "client/ids.h"
#include "client/member.h"
#include "client/stall.h"
#include "common/clock.h"

enum { KEEP_STEP = 1000 };
enum { CALL_SUBMIT, CALL_TOTALS, CALL_OUTPUT, CALL_COUNT = CALL_OUTPUT + GATHER_CALLS };

struct loop {
    struct feed *feed;
    struct call calls[CALL_COUNT];
    int64_t totals_at;
};

static bool is_feeding(const struct feed *feed)
{
    return !feed->bulk->stopped && (!feed->items->ended || feed->items->count > 0);
}

static struct call next_request(const struct feed *feed)
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_BUFFER struct buffer job = {0};
    const char *item = items_first(feed->items);
    for (size_t i = 0; i < feed->items->count; i++, item += strlen(item) + 1) {
        pattern_fill(feed->pattern, item, feed->bulk->taken + (long long)i + 1, &words);
        pattern_write_job(feed->pattern, &words, &job);
        if (!bulk_add(feed->bulk, job.data, job.length))
            break;
    }
    return bulk_submit_call(feed->bulk);
}

static void take_ids(struct loop *loop)
{
    struct feed *feed = loop->feed;
    struct link *link = feed->bulk->link;
    /* We may have to run a job now, which takes the link. */
    link->bystanders = loop->calls;
    link->bystander_count = CALL_COUNT;
    const json_t *ids = bulk_take(feed->bulk, &loop->calls[CALL_SUBMIT]);
    link->bystanders = NULL;
    for (size_t i = 0; i < json_array_size(ids); i++)
        ids_append(feed->pages, json_integer_value(json_array_get(ids, i)));
    items_drop(feed->items, json_array_size(ids));
    rpc_free(&loop->calls[CALL_SUBMIT]);
}

static void advance_submit(struct loop *loop)
{
    struct call *call = &loop->calls[CALL_SUBMIT];
    if (call->answered)
        take_ids(loop);
    if (!call->method && !loop->feed->bulk->stopped && loop->feed->items->count > 0)
        *call = next_request(loop->feed);
}

static void advance_bar(struct loop *loop)
{
    struct feed *feed = loop->feed;
    struct call *call = &loop->calls[CALL_TOTALS];
    if (call->answered) {
        /* Not over the items that someone is typing. */
        if (feed->items->ended || !isatty(STDIN_FILENO))
            progress_draw(feed->progress, call->result, member_int(call->result, "total"),
                          is_feeding(feed));
        rpc_free(call);
        loop->totals_at = clock_monotonic_ms() + PROGRESS_EVERY_MS;
    } else if (loop->totals_at != UNBOUNDED && clock_monotonic_ms() >= loop->totals_at) {
        *call = batch_get_call(bulk_batch(feed->bulk));
        loop->totals_at = UNBOUNDED;
    }
}

/* Retention must spare the jobs whose output is still to be printed, and need spare no others. */
static void keep_unread(const struct feed *feed, json_int_t first)
{
    struct link *link = feed->bulk->link;
    if (!link->keep || first - member_int(link->keep, "first") >= KEEP_STEP)
        link_keep(link, json_pack("{sI ss}", "first", first, "batch", bulk_batch(feed->bulk)));
}

static void wait_for_event(struct loop *loop)
{
    struct feed *feed = loop->feed;
    struct link *link = feed->bulk->link;
    link->wake_fd = !feed->bulk->stopped && items_are_wanted(feed->items) ? STDIN_FILENO : -1;
    link->deadline = loop->totals_at;
    bool calling = false;
    for (size_t i = 0; i < CALL_COUNT; i++)
        calling |= loop->calls[i].method && !loop->calls[i].answered;
    /* With nothing to ask, a daemon that is away is no concern of ours. */
    enum link_event event =
        calling ? rpc_advance(link, loop->calls, CALL_COUNT) : link_sleep(link, UNBOUNDED);
    link->wake_fd = -1;
    link->deadline = UNBOUNDED;
    if (event == LINK_WOKEN)
        items_read(feed->items);
    else if (event != LINK_READY && event != LINK_DEADLINE)
        rpc_die_of(link, event);
}

void feed_run(struct feed *feed)
{
    static const struct gather_options final_output = {.follow.tail = UNBOUNDED,
                                                       .once_final = true};
    struct loop loop = {
        .feed = feed,
        .totals_at = feed->progress->bar ? clock_monotonic_ms() + PROGRESS_EVERY_MS : UNBOUNDED,
    };
    feed->pages = json_array();
    stall_watch(feed->bulk->link, feed->waits ? feed->pages : NULL);
    struct gather *gather = gather_new(&final_output, feed->pages, &loop.calls[CALL_OUTPUT]);
    feed->submit = &loop.calls[CALL_SUBMIT];
    for (;;) {
        advance_submit(&loop);
        advance_bar(&loop);
        bool printing = feed->print_output && gather_advance(gather);
        if (!printing && !is_feeding(feed))
            break;
        if (feed->print_output)
            keep_unread(feed, gather_first_unread(gather));
        wait_for_event(&loop);
    }
    feed->submit = NULL;
    rpc_free(&loop.calls[CALL_TOTALS]);
    feed->cut = !gather_finish(gather);
}

json_t *feed_selector(const struct feed *feed)
{
    json_t *selector = json_pack("{ss}", "batch", bulk_batch(feed->bulk));
    if (feed->bulk->options->append)
        json_object_set(selector, "ids", feed->pages);
    return selector;
}
