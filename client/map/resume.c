#include "client/map/resume.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/jobs/batch.h"

enum { DIGEST_DIGITS = 16 };

void resume_append_digest(struct buffer *items, uint64_t digest)
{
    buffer_printf(items, "%0*" PRIx64, DIGEST_DIGITS, digest);
}

bool resume_finds_batch(struct conn *conn, const char *name)
{
    AUTO_CALL struct call call = batch_get_call(name);
    rpc_finish(conn, &call);
    return call.result != NULL;
}

json_int_t resume_drop_failures(struct conn *conn, const char *name)
{
    json_auto_t *result =
        rpc_call(conn, "batch.resume", json_pack("{ss}", "batch", name), RESEND_CHANGE);
    return json_get_int(result, "count");
}

void resume_release(struct conn *conn, const char *name)
{
    json_decref(rpc_call(conn, "job.release",
                         json_pack("{ss s[s]}", "batch", name, "state", "waiting"), RESEND_CHANGE));
}

static int compare_items(const void *left, const void *right)
{
    const struct done_item *a = left, *b = right;
    return (a->digest > b->digest) - (a->digest < b->digest);
}

static void add_digests(struct buffer *all, const json_t *items)
{
    for (size_t at = 0; at + DIGEST_DIGITS <= json_string_length(items); at += DIGEST_DIGITS) {
        char digits[DIGEST_DIGITS + 1] = "";
        memcpy(digits, json_string_value(items) + at, DIGEST_DIGITS);
        buffer_append(all, &(struct done_item){strtoull(digits, NULL, 16), 1},
                      sizeof(struct done_item));
    }
}

static struct done_items gather(struct done_item *items, size_t count)
{
    struct done_items done = {items, 0};
    if (count > 0)
        qsort(items, count, sizeof *items, compare_items);
    for (size_t i = 0; i < count; i++) {
        if (done.count > 0 && items[done.count - 1].digest == items[i].digest)
            items[done.count - 1].count++;
        else
            items[done.count++] = items[i];
    }
    return done;
}

struct done_items resume_read_items(struct conn *conn, const char *name)
{
    struct buffer all = {0};
    json_int_t without = 0;
    json_auto_t *params = json_pack("{ss}", "batch", name);
    for (json_t *page = NULL; rpc_next_page(conn, "batch.items", params, &page);) {
        without += json_get_int(page, "without");
        ARRAY_FOREACH (items, json_object_get(page, "items"))
            add_digests(&all, items);
    }
    if (without > 0)
        report_hint(
            "batch %s has %lld job%s with no record of an item, so nothing is skipped for those",
            name, without, report_plural(without));
    return gather((void *)all.data, all.length / sizeof(struct done_item));
}

bool resume_take_item(struct done_items *done, uint64_t digest)
{
    struct done_item *found = done->count
                                  ? bsearch(&(struct done_item){.digest = digest}, done->sorted,
                                            done->count, sizeof *found, compare_items)
                                  : NULL;
    if (!found || found->count == 0)
        return false;
    found->count--;
    return true;
}
