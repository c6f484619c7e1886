/* Jobs enter a window in the order of their ids. Each has one call under way: perhaps first for its
 * record, then for parts of its output. Without `live`, only the oldest job's part is printed, and
 * the others hold one part each, which bounds the memory.
 *
 * With `live`, every part is printed at once. Jobs need not start in the order of their ids, so a
 * look-ahead call asks now and then which have started beyond the window, and those enter early. */
#include "client/logs/log_mux.h"

#include <stdlib.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

enum { WINDOW = LOG_MUX_CALLS, LOOKAHEAD = LOG_MUX_LIVE_CALLS - 1, LOOKAHEAD_EVERY_MS = 250 };

struct slot {
    struct log_reader reader;
    struct buffer tag;
    bool described;
};

struct log_mux {
    struct log_mux_options options;
    const json_t *pages;
    struct id_cursor cursor;
    struct call *calls;
    struct slot *slots; /* one for each call; without `live`, a ring */
    size_t head, busy;
    bool cut;

    json_t *early; /* the ids beyond the cursor that have entered, as keys */
    size_t lookahead_page;
    int64_t lookahead_at;
    json_int_t lookahead_from;
};

struct log_mux *log_mux_new(const struct log_mux_options *options, const json_t *pages,
                            struct call *calls)
{
    struct log_mux *mux = xcalloc(1, sizeof *mux);
    *mux = (struct log_mux){
        .options = *options,
        .pages = pages,
        .calls = calls,
        .slots = xcalloc(options->live ? LOOKAHEAD : WINDOW, sizeof(struct slot)),
        .early = json_object(),
        .lookahead_at = options->live ? clock_monotonic_ms() + LOOKAHEAD_EVERY_MS : UNBOUNDED,
    };
    return mux;
}

static void enter(struct log_mux *mux, size_t at, json_int_t id)
{
    const struct log_mux_options *options = &mux->options;
    struct slot *slot = &mux->slots[at];
    *slot = (struct slot){options->reader, .described = !options->tag && !options->once_final};
    slot->reader.id = id;
    slot->reader.writer.whole_lines = options->live;
    mux->calls[at] = slot->described ? log_reader_call(&slot->reader)
                                     : rpc_new(options->once_final ? "job.wait" : "job.get",
                                               json_pack("{sI}", "id", id), RESEND_READ);
    mux->busy++;
}

static void take_record(struct log_mux *mux, size_t at)
{
    struct slot *slot = &mux->slots[at];
    struct call *call = &mux->calls[at];
    if (slot->described || !call->result)
        return;
    const char *name = json_get_text(call->result, "name");
    if (*name)
        text_escape(&slot->tag, name, strlen(name));
    else
        buffer_printf(&slot->tag, "%lld", slot->reader.id);
    slot->reader.writer.tag = mux->options.tag ? slot->tag.data : NULL;
    slot->described = true;
    rpc_free(call);
    *call = log_reader_call(&slot->reader);
}

/* Whether the job has left the window. */
static bool take_part(struct log_mux *mux, size_t at)
{
    struct slot *slot = &mux->slots[at];
    struct call *call = &mux->calls[at];
    if (!call->answered)
        return false;
    bool more = log_reader_take(&slot->reader, call);
    rpc_free(call);
    if (more) {
        *call = log_reader_call(&slot->reader);
        return false;
    }
    if (!log_writer_finish(&slot->reader.writer))
        report_die(EX_IOERR, "cannot write the output: %s", strerror(slot->reader.writer.failure));
    mux->cut |= slot->reader.cut;
    json_decref(slot->reader.job);
    buffer_free(&slot->tag);
    mux->busy--;
    return true;
}

static void advance_in_order(struct log_mux *mux)
{
    for (size_t at = 0; at < WINDOW; at++)
        take_record(mux, at);
    while (take_part(mux, mux->head))
        mux->head = (mux->head + 1) % WINDOW;
    for (json_int_t id; mux->busy < WINDOW && (id = ids_next(mux->pages, &mux->cursor));)
        enter(mux, (mux->head + mux->busy) % WINDOW, id);
}

static struct short_text key_of(json_int_t id)
{
    struct short_text key;
    snprintf(key.text, sizeof key.text, "%lld", id);
    return key;
}

static void enter_early(struct log_mux *mux, const json_t *ids)
{
    json_auto_t *pages = json_pack("[o]", ids_as_ranges(ids));
    struct id_cursor found = {.id = mux->cursor.id};
    size_t at = WINDOW;
    for (json_int_t id; (id = ids_next(pages, &found));) {
        if (json_object_get(mux->early, key_of(id).text))
            continue;
        while (at < LOOKAHEAD && mux->calls[at].method)
            at++;
        if (at == LOOKAHEAD)
            return;
        json_object_set_new(mux->early, key_of(id).text, json_true());
        enter(mux, at, id);
    }
}

static struct call lookahead_call(struct log_mux *mux)
{
    /* Jobs that have ended can wait for the window, unless it stands still. */
    json_t *states = mux->lookahead_from == mux->cursor.id
                         ? json_pack("[sss]", "running", "succeeded", "unsuccessful")
                         : json_pack("[s]", "running");
    mux->lookahead_from = mux->cursor.id;
    json_t *ids = json_array_get(mux->pages, mux->lookahead_page);
    mux->lookahead_page = (mux->lookahead_page + 1) % json_array_size(mux->pages);
    return rpc_new("job.select", json_pack("{sO so}", "ids", ids, "state", states), RESEND_READ);
}

static void look_ahead(struct log_mux *mux)
{
    struct call *call = &mux->calls[LOOKAHEAD];
    int64_t now = clock_monotonic_ms();
    if (call->answered) {
        enter_early(mux, json_object_get(rpc_result(call), "ids"));
        /* A search that takes long is made more rarely. */
        mux->lookahead_at = now + LOOKAHEAD_EVERY_MS + 10 * (now - call->sent_at);
        rpc_free(call);
    } else if (now >= mux->lookahead_at) {
        mux->lookahead_at = UNBOUNDED;
        struct id_cursor ahead = mux->cursor;
        if (ids_next(mux->pages, &ahead))
            *call = lookahead_call(mux);
    }
}

static void advance_live(struct log_mux *mux)
{
    for (size_t at = 0; at < LOOKAHEAD; at++) {
        if (mux->calls[at].answered) {
            take_record(mux, at);
            take_part(mux, at);
        }
    }
    for (size_t at = 0; at < WINDOW; at++) {
        json_int_t id;
        while (!mux->calls[at].method && (id = ids_next(mux->pages, &mux->cursor)))
            if (json_object_del(mux->early, key_of(id).text) != 0)
                enter(mux, at, id);
    }
    look_ahead(mux);
}

bool log_mux_advance(struct log_mux *mux)
{
    if (mux->options.live)
        advance_live(mux);
    else
        advance_in_order(mux);
    return mux->busy > 0;
}

json_int_t log_mux_first_unread(const struct log_mux *mux)
{
    return mux->busy ? mux->slots[mux->head].reader.id : mux->cursor.id + 1;
}

int64_t log_mux_deadline(const struct log_mux *mux)
{
    return mux->lookahead_at;
}

bool log_mux_finish(struct log_mux *mux)
{
    bool whole = !mux->cut;
    if (mux->options.live)
        rpc_free(&mux->calls[LOOKAHEAD]);
    json_decref(mux->early);
    free(mux->slots);
    free(mux);
    return whole;
}
