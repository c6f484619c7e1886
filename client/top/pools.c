/* The upper part of the view: a line for each pool. */
#include <stdio.h>
#include <sys/param.h>

#include "client/io/json.h"
#include "client/io/terminal.h"
#include "client/top/top.h"
#include "common/units.h"

enum { NAME = 10, WORKER_BAR = 8, QUEUE_BAR = 6, RATE_SAMPLES = 5 };

static struct short_text brief(json_int_t count)
{
    struct short_text out;
    if (count < 10000)
        snprintf(out.text, sizeof out.text, "%lld", count);
    else if (count < 1000000)
        snprintf(out.text, sizeof out.text, "%lldk", count / 1000);
    else
        snprintf(out.text, sizeof out.text, "%.1fM", (double)count / 1e6);
    return out;
}

/* A cell for each worker while they fit: busy, idle, or not started. Yellow past core_size. */
static void draw_workers(struct screen *screen, const json_t *pool)
{
    const json_int_t most = json_get_int(pool, "max_size"), cells = MIN(most, WORKER_BAR);
    for (json_int_t i = 0; i < cells; i++) {
        const json_int_t worker = i * most / cells;
        const char *colour =
            worker < json_get_int(pool, "core_size") ? COLOUR_GREEN : COLOUR_YELLOW;
        if (worker < json_get_int(pool, "workers"))
            screen_put(screen, colour, 0, worker < json_get_int(pool, "running") ? "■" : "□");
        else
            screen_put(screen, COLOUR_DIM, 0, "·");
    }
    screen_put(screen, NULL, (int)(WORKER_BAR - cells) + 1, " ");
    screen_put(screen, NULL, 12, "%lld (%lld-%lld)", json_get_int(pool, "workers"),
               json_get_int(pool, "core_size"), most);
}

static void draw_queue(struct screen *screen, const json_t *pool)
{
    const json_int_t queued = json_get_int(pool, "queued"),
                     most = json_get_int(pool, "queue_capacity");
    for (json_int_t i = 0; i < QUEUE_BAR; i++) {
        if (most && queued > i * (most / QUEUE_BAR) + i * (most % QUEUE_BAR) / QUEUE_BAR)
            screen_put(screen, queued >= most ? COLOUR_RED : COLOUR_CYAN, 0, "■");
        else
            screen_put(screen, COLOUR_DIM, 0, most ? "·" : " ");
    }
    screen_put(screen, NULL, 11, " %s/%s", brief(queued).text,
               json_has(pool, "queue_capacity") ? brief(most).text : "∞");
}

static void draw_throughput(struct screen *screen, const json_t *history)
{
    const int64_t count = (int64_t)json_array_size(history);
    const int64_t cells = MIN(screen->columns - screen->column - 8, TOP_HISTORY);
    int64_t peak = 1, recent = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t rate = json_int_at(history, (size_t)i);
        peak = i >= count - cells && rate > peak ? rate : peak;
        recent += i >= count - RATE_SAMPLES ? rate : 0;
    }
    const double rate = count ? (double)recent / (double)MIN(count, RATE_SAMPLES) / 60 : 0;
    screen_put(screen, NULL, -8, "%.*f ", rate < 100, rate);
    for (int64_t i = count > cells ? count - cells : 0; i < count; i++) {
        const int64_t value = json_int_at(history, (size_t)i);
        screen_put(screen, value ? COLOUR_GREEN : COLOUR_DIM, 0, "%s",
                   value ? terminal_bar(value, peak) : "_");
    }
}

static int name_width(const struct screen *screen)
{
    return screen->columns >= 110 ? 2 * NAME : NAME;
}

static void draw_pool(struct screen *screen, const struct top *top, const json_t *pool)
{
    const char *name = json_get_text(pool, "name");
    const json_int_t rejected = json_get_int(pool, "rejected");
    screen_put(screen, COLOUR_BOLD, name_width(screen), "%s", name);
    screen_put(screen, NULL, 0, " ");
    draw_workers(screen, pool);
    draw_queue(screen, pool);
    screen_put(screen, rejected ? COLOUR_RED : COLOUR_DIM, -8, "%s", brief(rejected).text);
    if (json_has(pool, "reason"))
        screen_put(screen, COLOUR_RED, 0, "  %s", json_get_text(pool, "reason"));
    else if (!json_text_is(pool, "state", "running"))
        screen_put(screen, COLOUR_YELLOW, 0, "  %s", json_get_text(pool, "state"));
    else
        draw_throughput(screen, json_object_get(json_object_get(top->rates, name), "history"));
    screen_end_line(screen);
}

/* If they do not all fit, those with work come first. */
void top_draw_pools(struct screen *screen, const struct top *top)
{
    const size_t count = json_array_size(top->pools), room = (size_t)screen->rows / 4 + 1;
    screen_put(screen, COLOUR_DIM, 0, "%-*s %-21s%-17s%8s%7s", name_width(screen), "POOL",
               "WORKERS (CORE-MAX)", "QUEUE", "REJECTED", "JOBS/S");
    if (count > room)
        screen_put(screen, COLOUR_DIM, 0, "  %zu more pool%s", count - room,
                   count - room == 1 ? "" : "s");
    screen_end_line(screen);
    size_t drawn = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count && drawn < room; i++) {
            const json_t *pool = json_array_get(top->pools, i);
            const bool first =
                count <= room || json_get_int(pool, "running") || json_get_int(pool, "queued");
            if (first == (pass == 0)) {
                draw_pool(screen, top, pool);
                drawn++;
            }
        }
}
