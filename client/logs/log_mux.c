/* Jobs enter a window in the order of their ids. Each has one call under way: perhaps first for its
 * record, then for parts of its output. In order, only the oldest job's part is printed, and the
 * others keep theirs, which bounds the memory.
 *
 * Live, every part is printed at once. Jobs need not start in the order of their ids, so a scout
 * asks now and then which have started beyond the window, and those enter early. */
#include "client/gather.h"

#include <stdlib.h>

#include "client/ids.h"
#include "client/member.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

enum { WINDOW = GATHER_CALLS, SCOUT = GATHER_LIVE_CALLS - 1, SCOUT_EVERY_MS = 250 };

struct slot {
    struct follow follow;
    struct buffer tag;
    bool described;
};

struct gather {
    struct gather_options options;
    const json_t *pages;
    struct id_cursor cursor;
    struct call *calls;
    struct slot *slots; /* one for each call; in order, the first WINDOW are a ring */
    size_t head, busy;
    bool cut;

    json_t *early; /* the ids beyond the cursor that have entered, as keys */
    size_t scout_page;
    int64_t scout_at;
    json_int_t scouted_from;
};

struct gather *gather_new(const struct gather_options *options, const json_t *pages,
                          struct call *calls)
{
    struct gather *gather = xcalloc(1, sizeof *gather);
    *gather = (struct gather){
        .options = *options,
        .pages = pages,
        .calls = calls,
        .slots = xcalloc(options->live ? SCOUT : WINDOW, sizeof(struct slot)),
        .early = json_object(),
        .scout_at = options->live ? clock_monotonic_ms() + SCOUT_EVERY_MS : UNBOUNDED,
    };
    return gather;
}

static void enter(struct gather *gather, size_t at, json_int_t id)
{
    const struct gather_options *options = &gather->options;
    struct slot *slot = &gather->slots[at];
    *slot = (struct slot){options->follow, .described = !options->tag && !options->once_final};
    slot->follow.id = id;
    slot->follow.sink.whole_lines = options->live;
    gather->calls[at] = slot->described ? follow_call(&slot->follow)
                                        : rpc_new(options->once_final ? "job.wait" : "job.get",
                                                  json_pack("{sI}", "id", id), RESEND_READ);
    gather->busy++;
}

static void take_record(struct gather *gather, size_t at)
{
    struct slot *slot = &gather->slots[at];
    struct call *call = &gather->calls[at];
    if (slot->described || !call->result)
        return;
    const char *name = member_text(call->result, "name");
    if (*name)
        text_escape(&slot->tag, name, strlen(name));
    else
        buffer_printf(&slot->tag, "%lld", slot->follow.id);
    slot->follow.sink.tag = gather->options.tag ? slot->tag.data : NULL;
    slot->described = true;
    rpc_free(call);
    *call = follow_call(&slot->follow);
}

/* Whether the job has left the window. */
static bool take_part(struct gather *gather, size_t at)
{
    struct slot *slot = &gather->slots[at];
    struct call *call = &gather->calls[at];
    if (!call->answered)
        return false;
    bool more = follow_take(&slot->follow, rpc_result(call));
    rpc_free(call);
    if (more) {
        *call = follow_call(&slot->follow);
        return false;
    }
    if (!sink_finish(&slot->follow.sink))
        report_die(EX_IOERR, "cannot write the output: %s", strerror(slot->follow.sink.failure));
    gather->cut |= slot->follow.cut;
    json_decref(slot->follow.job);
    buffer_free(&slot->tag);
    gather->busy--;
    return true;
}

static void advance_in_order(struct gather *gather)
{
    for (size_t at = 0; at < WINDOW; at++)
        take_record(gather, at);
    while (take_part(gather, gather->head))
        gather->head = (gather->head + 1) % WINDOW;
    for (json_int_t id; gather->busy < WINDOW && (id = ids_next(gather->pages, &gather->cursor));)
        enter(gather, (gather->head + gather->busy) % WINDOW, id);
}

static struct short_text key_of(json_int_t id)
{
    struct short_text key;
    snprintf(key.text, sizeof key.text, "%lld", id);
    return key;
}

static void enter_early(struct gather *gather, const json_t *ids)
{
    json_auto_t *pages = json_pack("[o]", ids_as_ranges(ids));
    struct id_cursor found = {.id = gather->cursor.id};
    size_t at = WINDOW;
    for (json_int_t id; (id = ids_next(pages, &found));) {
        if (json_object_get(gather->early, key_of(id).text))
            continue;
        while (at < SCOUT && gather->calls[at].method)
            at++;
        if (at == SCOUT)
            return;
        json_object_set_new(gather->early, key_of(id).text, json_true());
        enter(gather, at, id);
    }
}

static struct call scout_call(struct gather *gather)
{
    /* Jobs that have ended can wait for the window, unless it stands still. */
    json_t *states = gather->scouted_from == gather->cursor.id
                         ? json_pack("[sss]", "running", "succeeded", "unsuccessful")
                         : json_pack("[s]", "running");
    gather->scouted_from = gather->cursor.id;
    json_t *ids = json_array_get(gather->pages, gather->scout_page);
    gather->scout_page = (gather->scout_page + 1) % json_array_size(gather->pages);
    return rpc_new("job.select", json_pack("{sO so}", "ids", ids, "state", states), RESEND_READ);
}

static void scout(struct gather *gather)
{
    struct call *call = &gather->calls[SCOUT];
    int64_t now = clock_monotonic_ms();
    if (call->answered) {
        enter_early(gather, json_object_get(rpc_result(call), "ids"));
        /* A search that takes long is made more rarely. */
        gather->scout_at = now + SCOUT_EVERY_MS + 10 * (now - call->sent_at);
        rpc_free(call);
    } else if (now >= gather->scout_at) {
        gather->scout_at = UNBOUNDED;
        struct id_cursor ahead = gather->cursor;
        if (ids_next(gather->pages, &ahead))
            *call = scout_call(gather);
    }
}

static void advance_live(struct gather *gather)
{
    for (size_t at = 0; at < SCOUT; at++) {
        if (gather->calls[at].answered) {
            take_record(gather, at);
            take_part(gather, at);
        }
    }
    for (size_t at = 0; at < WINDOW; at++) {
        json_int_t id;
        while (!gather->calls[at].method && (id = ids_next(gather->pages, &gather->cursor)))
            if (json_object_del(gather->early, key_of(id).text) != 0)
                enter(gather, at, id);
    }
    scout(gather);
}

bool gather_advance(struct gather *gather)
{
    if (gather->options.live)
        advance_live(gather);
    else
        advance_in_order(gather);
    return gather->busy > 0;
}

json_int_t gather_first_unread(const struct gather *gather)
{
    return gather->busy ? gather->slots[gather->head].follow.id : gather->cursor.id + 1;
}

int64_t gather_deadline(const struct gather *gather)
{
    return gather->scout_at;
}

bool gather_finish(struct gather *gather)
{
    bool whole = !gather->cut;
    if (gather->options.live)
        rpc_free(&gather->calls[SCOUT]);
    json_decref(gather->early);
    free(gather->slots);
    free(gather);
    return whole;
}
