/* A job that squeue does not list may still be on its way. So its absence is reported only if no
 * script could still submit it when squeue began. */
#include "daemon/backend/slurm/squeue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/log.h"
#include "common/random.h"
#include "common/units.h"
#include "daemon/backend/slurm/script.h"

#define HURRY_FACTOR 10

enum column { MARK, ID, UID, STATE, NODES, LEFT, REASON, COMMENT, COLUMN_COUNT };

static LIST_HEAD(, squeue_watcher) watchers;
static uv_timer_t timer;
static struct script *polling;
static uint64_t pause_ms = UINT32_MAX, asked_at, polled_at;
static uint64_t first_watch_at; /* 0 once a poll has been hurried */
static char last_error[256];
/* Random, and begins each row. Anyone can forge a row, since a job's comment can hold newlines. */
static char mark[20];

static void read_row(char *line)
{
    const char *row[COLUMN_COUNT];
    struct squeue_watcher *watcher;

    for (int i = 0; i < COLUMN_COUNT; i++)
        row[i] = strsep(&line, "|");
    if (!row[COMMENT] || strcmp(row[MARK], mark) != 0)
        return;
    const int64_t id = strtoll(row[ID], NULL, 10), uid = strtoll(row[UID], NULL, 10);
    LIST_FOREACH (watcher, &watchers, link) {
        const struct intent_header *header = &watcher->intent->header;
        struct listing *found = &watcher->found;

        if (header->uid != uid ||
            (header->slurm_id != id && strcmp(header->token, row[COMMENT]) != 0) ||
            !(listing_is_silent(found) || listing_has_ended(found)))
            continue;
        const int64_t left = listing_read_time_left(row[LEFT]);
        found->id = id;
        found->ends_at = left == UNBOUNDED ? UNBOUNDED : (int64_t)asked_at + left;
        snprintf(found->state, sizeof found->state, "%s", row[STATE]);
        snprintf(found->nodes, sizeof found->nodes, "%s", row[NODES]);
        snprintf(found->reason, sizeof found->reason, "%s", row[REASON]);
    }
}

static void on_timer(uv_timer_t *handle);

static uint64_t longest_pause(void)
{
    const struct squeue_watcher *watcher;
    int64_t shortest = UINT32_MAX;

    LIST_FOREACH (watcher, &watchers, link)
        shortest = MIN(shortest, watcher->intent->header.poll);
    return (uint64_t)shortest;
}

/* A job that is over soon after the first watch costs no poll at all. */
static void schedule(void)
{
    const uint64_t most = longest_pause(), least = most / HURRY_FACTOR, now = uv_now(timer.loop);

    if (LIST_EMPTY(&watchers)) {
        uv_timer_stop(&timer);
    } else if (!polling) {
        pause_ms = MIN(MAX(pause_ms, least), most);
        const uint64_t due = MAX(polled_at ? polled_at + pause_ms : 0, first_watch_at + least);
        uv_timer_start(&timer, on_timer, due > now ? due - now : 0, 0);
    }
}

static void on_polled(UNUSED void *owner, int status, const struct buffer *output)
{
    AUTO_FREE char *text = xstrdup(status == 0 ? buffer_text(output) : "");
    const bool failed_before = last_error[0];
    struct squeue_watcher *watcher;

    last_error[0] = '\0';
    if (status != 0)
        snprintf(last_error, sizeof last_error, "%.*s", (int)strcspn(script_message(output), "\n"),
                 script_message(output));
    if (status != 0 && !failed_before)
        log_warning("Slurm does not answer, so its jobs wait: %s", last_error);
    for (char *rest = text; rest;)
        read_row(strsep(&rest, "\n"));
    LIST_FOREACH (watcher, &watchers, link)
        if (watcher->asked || watcher->found.id)
            watcher->answered(watcher, status == 0 ? &watcher->found : NULL);
    polling = NULL;
    polled_at = uv_now(timer.loop);
    schedule();
}

static void on_timer(uv_timer_t *handle)
{
    AUTO_FREE char *format = xasprintf("SQUEUE_FORMAT=%s|%%A|%%U|%%T|%%N|%%L|%%r|%%k", mark);
    AUTO_BUFFER struct buffer words = {0};
    const struct script_options options = {
        .text = "timeout 120 squeue --noheader --all --states=all --name=" SLURM_JOB_NAME " \"$@\"",
        .words = &words,
        .variable = format,
        .callback = on_polled,
    };
    struct squeue_watcher *watcher;

    if (geteuid() != 0)
        buffer_append_word(&words, "--me");
    LIST_FOREACH (watcher, &watchers, link) {
        watcher->asked = watcher->intent->header.slurm_id || !intent_is_locked(watcher->intent);
        watcher->found = (struct listing){0};
    }
    pause_ms *= 2;
    asked_at = uv_now(handle->loop);
    polling = script_start(handle->loop, &options);
    if (!polling) {
        buffer_set_text(&words, strerror(errno));
        on_polled(NULL, -1, &words);
    }
}

void squeue_poll_soon(void)
{
    pause_ms = first_watch_at = 0;
    schedule();
}

void squeue_watch(struct squeue_watcher *watcher)
{
    watcher->open = true;
    if (LIST_EMPTY(&watchers))
        first_watch_at = uv_now(timer.loop);
    LIST_INSERT_HEAD(&watchers, watcher, link);
    schedule();
}

void squeue_unwatch(struct squeue_watcher *watcher)
{
    if (watcher->open)
        LIST_REMOVE(watcher, link);
    watcher->open = false;
    schedule();
}

const char *squeue_last_error(void)
{
    return last_error[0] ? last_error : NULL;
}

void squeue_init(uv_loop_t *loop)
{
    snprintf(mark, sizeof mark, "%016" PRIx64, random_number());
    uv_timer_init(loop, &timer);
    uv_unref((uv_handle_t *)&timer);
}
