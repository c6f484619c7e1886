/* Jobs enter a window in the order of their ids. Each has one call under way: perhaps first for its
 * record, then for parts of its output. Without `live`, only one job's parts are printed: the
 * oldest's, or with `unordered` any one's. The others hold one part each, which bounds the memory.
 *
 * With `live`, every part is printed at once. Jobs need not start in the order of their ids, so a
 * look-ahead call asks now and then which have started beyond the window, and those enter early. */
#include "client/logs/log_mux.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/ids.h"
#include "client/view/job.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"

enum { LOOKAHEAD = LOG_MUX_LIVE_CALLS - 1, LOOKAHEAD_EVERY_MS = 250, HEADING_BYTES = 200 };

struct slot {
    struct log_reader reader;
    struct buffer tag, heading;
    bool described;
};

struct log_mux {
    struct log_mux_options options;
    const json_t *pages;
    struct id_cursor cursor;
    struct call *calls;
    struct slot *slots; /* one for each call; without `live`, a ring */
    size_t window, head, busy;
    struct log_mux_counts counts;
    bool cut;

    json_t *early; /* the ids beyond the cursor that have entered, as keys */
    size_t lookahead_page;
    int64_t lookahead_at;
    json_int_t lookahead_from;
};

struct log_mux *log_mux_new(const struct log_mux_options *options, const json_t *pages,
                            struct call *calls)
{
    const size_t window = MAX(options->window, LOG_MUX_CALLS);
    struct log_mux *mux = xcalloc(1, sizeof *mux);
    *mux = (struct log_mux){
        .options = *options,
        .pages = pages,
        .calls = calls,
        .slots = xcalloc(options->live ? LOOKAHEAD : window, sizeof(struct slot)),
        .window = window,
        .early = json_object(),
        .lookahead_at = options->live ? clock_monotonic_ms() + LOOKAHEAD_EVERY_MS : UNBOUNDED,
    };
    return mux;
}

static void enter(struct log_mux *mux, size_t at, json_int_t id)
{
    const struct log_mux_options *options = &mux->options;
    struct slot *slot = &mux->slots[at];
    *slot = (struct slot){options->reader,
                          .described = !options->tag && !options->headed && !options->once_final};
    struct row given;
    if (options->tags && rows_take(options->tags, &given) && given.words.length) {
        buffer_set_text(&slot->tag, "");
        text_escape(&slot->tag, given.words.data, given.words.length - 1);
    }
    slot->reader.id = id;
    slot->reader.writer.whole_lines = options->live;
    mux->calls[at] = slot->described ? log_reader_call(&slot->reader)
                                     : rpc_new(options->once_final ? "job.wait" : "job.get",
                                               json_pack("{sI}", "id", id), RESEND_READ);
    mux->busy++;
}

static void leave(struct log_mux *mux, struct slot *slot)
{
    json_decref(slot->reader.job);
    buffer_free(&slot->tag);
    mux->counts.printed++;
    mux->busy--;
}

static void describe(const struct log_mux *mux, struct slot *slot, const json_t *job)
{
    const char *name = json_get_text(job, "name");
    if (!slot->tag.data && *name)
        text_escape(&slot->tag, name, strlen(name));
    else if (!slot->tag.data)
        buffer_printf(&slot->tag, "%lld", slot->reader.id);
    slot->reader.writer.tag = mux->options.tag ? slot->tag.data : NULL;
    if (!mux->options.headed)
        return;
    AUTO_BUFFER struct buffer command = job_command(job);
    buffer_printf(&slot->heading, "==> job %lld: ", slot->reader.id);
    text_escape(&slot->heading, *name ? name : buffer_text(&command),
                MIN(*name ? strlen(name) : command.length, HEADING_BYTES));
    buffer_printf(&slot->heading, " <==");
}

static void take_record(struct log_mux *mux, size_t at)
{
    struct slot *slot = &mux->slots[at];
    struct call *call = &mux->calls[at];
    if (slot->described || !(call->result || (call->answered && mux->options.silent)))
        return;
    describe(mux, slot, call->result);
    if (mux->options.once_final)
        log_reader_expect(&slot->reader, call->result);
    slot->described = true;
    mux->counts.ended++;
    rpc_free(call);
    if (mux->options.silent)
        leave(mux, slot);
    else
        *call = log_reader_call(&slot->reader);
}

static void print_heading(const struct log_mux *mux, struct slot *slot)
{
    if (slot->heading.length == 0)
        return;
    printf("%s%s\n", mux->counts.printed ? "\n" : "", slot->heading.data);
    output_flush();
    buffer_free(&slot->heading);
}

/* Whether the job has left the window. */
static bool take_part(struct log_mux *mux, size_t at)
{
    struct slot *slot = &mux->slots[at];
    struct call *call = &mux->calls[at];
    if (!call->answered)
        return false;
    print_heading(mux, slot);
    bool more = log_reader_take(&slot->reader, call);
    rpc_free(call);
    if (more) {
        *call = log_reader_call(&slot->reader);
        return false;
    }
    if (!log_writer_finish(&slot->reader.writer))
        report_die(EX_IOERR, "cannot write the output: %s", strerror(slot->reader.writer.failure));
    mux->cut |= slot->reader.cut;
    if (mux->options.on_printed)
        mux->options.on_printed(mux->options.context, &slot->reader);
    leave(mux, slot);
    return true;
}

static void advance_in_order(struct log_mux *mux)
{
    for (size_t at = 0; at < mux->window; at++)
        take_record(mux, at);
    while (take_part(mux, mux->head))
        mux->head = (mux->head + 1) % mux->window;
    for (json_int_t id; mux->busy < mux->window && (id = ids_next(mux->pages, &mux->cursor));)
        enter(mux, (mux->head + mux->busy) % mux->window, id);
}

/* The head stays with a job that is printed in part. */
static void advance_unordered(struct log_mux *mux)
{
    for (size_t at = 0; at < mux->window; at++)
        take_record(mux, at);
    for (size_t tried = 0; tried < mux->window; tried++) {
        take_part(mux, mux->head);
        if (mux->calls[mux->head].method && mux->slots[mux->head].reader.begun)
            break;
        mux->head = (mux->head + 1) % mux->window;
    }
    json_int_t id;
    for (size_t at = 0; at < mux->window; at++)
        if (!mux->calls[at].method && (id = ids_next(mux->pages, &mux->cursor)))
            enter(mux, at, id);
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
    size_t at = mux->window;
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
    for (size_t at = 0; at < mux->window; at++) {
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
    else if (mux->options.unordered)
        advance_unordered(mux);
    else
        advance_in_order(mux);
    return mux->busy > 0;
}

json_int_t log_mux_first_unread(const struct log_mux *mux)
{
    json_int_t first = mux->cursor.id + 1;
    for (size_t at = 0; at < mux->window; at++)
        if (mux->calls[at].method)
            first = MIN(first, mux->slots[at].reader.id);
    return first;
}

struct log_mux_counts log_mux_counts(const struct log_mux *mux)
{
    return mux->counts;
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
    for (size_t at = 0; at < mux->window; at++) {
        rpc_free(&mux->calls[at]);
        buffer_free(&mux->slots[at].tag);
    }
    json_decref(mux->early);
    free(mux->slots);
    free(mux);
    return whole;
}
