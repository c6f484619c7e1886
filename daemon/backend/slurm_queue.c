/* A job's absence means something only if nothing could still submit it when the poll began. */
#include "daemon/backend/slurm_queue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/log.h"
#include "common/random.h"
#include "daemon/backend/slurm_errand.h"
#include "daemon/backend/slurm_order.h"

#define PAUSE_LEAST_MS 500
#define PAUSE_MOST_MS 10000

enum column { MARK, ID, UID, STATE, NODES, REASON, COMMENT, COLUMN_COUNT };

static LIST_HEAD(, inquiry) inquiries;
static uv_timer_t timer;
static struct errand *polling;
static uint64_t pause_ms, polled_at;
static char trouble[256];
/* Begins each true row. A comment can hold newlines, and anyone can write one. */
static char mark[20];

bool listing_is_over(const struct listing *listing)
{
    static const char *const final[] = {"",         "COMPLETED", "FAILED",        "CANCELLED",
                                        "TIMEOUT",  "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
                                        "DEADLINE", "BOOT_FAIL"};

    for (size_t i = 0; i < COUNT_OF(final); i++)
        if (strcmp(listing->state, final[i]) == 0)
            return true;
    return false;
}

static void read_row(char *line)
{
    const char *row[COLUMN_COUNT];
    struct inquiry *inquiry;

    for (int i = 0; i < COLUMN_COUNT; i++)
        row[i] = strsep(&line, "|");
    if (!row[COMMENT] || strcmp(row[MARK], mark) != 0)
        return;
    const int64_t id = strtoll(row[ID], NULL, 10), uid = strtoll(row[UID], NULL, 10);
    LIST_FOREACH (inquiry, &inquiries, link) {
        const struct intent_facts *facts = inquiry->facts;
        struct listing *found = &inquiry->found;

        if (facts->uid != uid ||
            (facts->slurm_id != id && strcmp(facts->token, row[COMMENT]) != 0) ||
            !listing_is_over(found))
            continue;
        found->id = id;
        snprintf(found->state, sizeof found->state, "%s", row[STATE]);
        snprintf(found->nodes, sizeof found->nodes, "%s", row[NODES]);
        snprintf(found->reason, sizeof found->reason, "%s", row[REASON]);
    }
}

static void on_timer(uv_timer_t *handle);

static void schedule(void)
{
    const uint64_t due = polled_at + pause_ms, now = uv_now(timer.loop);

    if (LIST_EMPTY(&inquiries))
        uv_timer_stop(&timer);
    else if (!polling)
        uv_timer_start(&timer, on_timer, due > now ? due - now : 0, 0);
}

static void on_polled(void *owner, int status, const struct buffer *output)
{
    AUTO_FREE char *text = xstrdup(status == 0 ? buffer_text(output) : "");
    const bool was_troubled = trouble[0];
    struct inquiry *inquiry;

    (void)owner;
    trouble[0] = '\0';
    if (status != 0)
        errand_message(output, trouble, sizeof trouble);
    if (status != 0 && !was_troubled)
        log_warning("Slurm does not answer, so its jobs wait: %s", trouble);
    for (char *rest = text; rest;)
        read_row(strsep(&rest, "\n"));
    LIST_FOREACH (inquiry, &inquiries, link)
        if (inquiry->asked || inquiry->found.id)
            inquiry->answered(inquiry, status == 0 ? &inquiry->found : NULL);
    polling = NULL;
    polled_at = uv_now(timer.loop);
    schedule();
}

static void on_timer(uv_timer_t *handle)
{
    AUTO_FREE char *format = xasprintf("SQUEUE_FORMAT=%s|%%A|%%U|%%T|%%N|%%r|%%k", mark);
    AUTO_BUFFER struct buffer words = {0};
    const struct errand_plan plan = {
        .script =
            "timeout 120 squeue --noheader --all --states=all --name=" SLURM_JOB_NAME " \"$@\"",
        .words = &words,
        .variable = format,
        .callback = on_polled,
    };
    struct inquiry *inquiry;

    if (geteuid() != 0)
        buffer_append_word(&words, "--me");
    LIST_FOREACH (inquiry, &inquiries, link) {
        inquiry->asked = inquiry->facts->slurm_id || !intent_is_locked(inquiry->serial);
        inquiry->found = (struct listing){0};
    }
    pause_ms = MIN(pause_ms + pause_ms / 4, PAUSE_MOST_MS);
    polling = errand_start(handle->loop, &plan);
    if (!polling) {
        buffer_set_text(&words, strerror(errno));
        on_polled(NULL, -1, &words);
    }
}

void slurm_queue_hurry(void)
{
    pause_ms = PAUSE_LEAST_MS;
    schedule();
}

void slurm_queue_inquire(struct inquiry *inquiry)
{
    inquiry->open = true;
    inquiry->asked = false;
    inquiry->found = (struct listing){0};
    LIST_INSERT_HEAD(&inquiries, inquiry, link);
    slurm_queue_hurry();
}

void slurm_queue_withdraw(struct inquiry *inquiry)
{
    if (inquiry->open)
        LIST_REMOVE(inquiry, link);
    inquiry->open = false;
    schedule();
}

const char *slurm_queue_trouble(void)
{
    return trouble[0] ? trouble : NULL;
}

void slurm_queue_start(uv_loop_t *loop)
{
    snprintf(mark, sizeof mark, "%016" PRIx64, random_number());
    uv_timer_init(loop, &timer);
    uv_unref((uv_handle_t *)&timer);
}
