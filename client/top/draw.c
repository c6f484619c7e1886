#include <stdio.h>
#include <time.h>

#include "client/job.h"
#include "client/member.h"
#include "client/top/screen.h"
#include "client/top/top.h"
#include "client/view/moment.h"
#include "client/view/spark.h"
#include "common/json.h"

enum { NAME = 10, WORKER_BAR = 8, QUEUE_BAR = 6, ID = 7, WORKER = 13, AGE = 8, RATE_SAMPLES = 5 };

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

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

static json_int_t total(const struct top *top, const char *member)
{
    json_int_t sum = 0;
    for (size_t i = 0; i < json_array_size(top->pools); i++)
        sum += member_int(json_array_get(top->pools, i), member);
    return sum;
}

static void draw_header(struct screen *screen, const struct top *top)
{
    const time_t now = time(NULL);
    struct tm parts;
    char clock[16];
    strftime(clock, sizeof clock, "%T", localtime_r(&now, &parts));
    screen_put(screen, COLOUR_BOLD, 0, "poold  ");
    if (top->away)
        screen_put(screen, COLOUR_RED, 0, "the daemon does not answer; trying again");
    else
        screen_put(screen, NULL, 0, "%lld running, %lld queued, %lld waiting, %lld completed",
                   total(top, "running"), total(top, "queued"), total(top, "waiting"),
                   total(top, "completed"));
    if (screen->columns - screen->column > 8)
        screen_put(screen, COLOUR_DIM, screen->column - screen->columns, "%s", clock);
    screen_end_line(screen);
}

/* A cell for each worker while they fit: busy, idle, or not started. Past core_size it is yellow.
 */
static void draw_workers(struct screen *screen, const json_t *pool)
{
    const json_int_t most = member_int(pool, "max_size"), cells = least(most, WORKER_BAR);
    for (json_int_t i = 0; i < cells; i++) {
        const json_int_t worker = i * most / cells;
        const char *colour = worker < member_int(pool, "core_size") ? COLOUR_GREEN : COLOUR_YELLOW;
        if (worker < member_int(pool, "workers"))
            screen_put(screen, colour, 0, worker < member_int(pool, "running") ? "■" : "□");
        else
            screen_put(screen, COLOUR_DIM, 0, "·");
    }
    screen_put(screen, NULL, (int)(WORKER_BAR - cells) + 1, " ");
    screen_put(screen, NULL, 12, "%lld (%lld-%lld)", member_int(pool, "workers"),
               member_int(pool, "core_size"), most);
}

static void draw_queue(struct screen *screen, const json_t *pool)
{
    const json_int_t queued = member_int(pool, "queued"), most = member_int(pool, "queue_capacity");
    for (json_int_t i = 0; i < QUEUE_BAR; i++) {
        if (most && queued > i * (most / QUEUE_BAR) + i * (most % QUEUE_BAR) / QUEUE_BAR)
            screen_put(screen, queued >= most ? COLOUR_RED : COLOUR_CYAN, 0, "■");
        else
            screen_put(screen, COLOUR_DIM, 0, most ? "·" : " ");
    }
    screen_put(screen, NULL, 11, " %s/%s", brief(queued).text,
               member_has(pool, "queue_capacity") ? brief(most).text : "∞");
}

static void draw_throughput(struct screen *screen, const json_t *history)
{
    const int64_t count = (int64_t)json_array_size(history);
    const int64_t cells = least(screen->columns - screen->column - 8, TOP_HISTORY);
    int64_t peak = 1, recent = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t rate = json_integer_value(json_array_get(history, (size_t)i));
        peak = i >= count - cells && rate > peak ? rate : peak;
        recent += i >= count - RATE_SAMPLES ? rate : 0;
    }
    const double rate = count ? (double)recent / (double)least(count, RATE_SAMPLES) / 60 : 0;
    screen_put(screen, NULL, -8, "%.*f ", rate < 100, rate);
    for (int64_t i = count > cells ? count - cells : 0; i < count; i++) {
        const int64_t value = json_integer_value(json_array_get(history, (size_t)i));
        screen_put(screen, value ? COLOUR_GREEN : COLOUR_DIM, 0, "%s",
                   value ? spark_glyph(value, peak) : "_");
    }
}

static int name_width(const struct screen *screen)
{
    return screen->columns >= 110 ? 2 * NAME : NAME;
}

static void draw_pool(struct screen *screen, const struct top *top, const json_t *pool)
{
    const char *name = member_text(pool, "name");
    const json_int_t rejected = member_int(pool, "rejected");
    screen_put(screen, COLOUR_BOLD, name_width(screen), "%s", name);
    screen_put(screen, NULL, 0, " ");
    draw_workers(screen, pool);
    draw_queue(screen, pool);
    screen_put(screen, rejected ? COLOUR_RED : COLOUR_DIM, -8, "%s", brief(rejected).text);
    if (member_has(pool, "reason"))
        screen_put(screen, COLOUR_RED, 0, "  %s", member_text(pool, "reason"));
    else if (!member_is(pool, "state", "running"))
        screen_put(screen, COLOUR_YELLOW, 0, "  %s", member_text(pool, "state"));
    else
        draw_throughput(screen, json_object_get(json_object_get(top->rates, name), "history"));
    screen_end_line(screen);
}

/* If they do not all fit, those with work come first. */
static void draw_pools(struct screen *screen, const struct top *top)
{
    const size_t count = json_array_size(top->pools), room = (size_t)screen->rows / 4 + 1;
    screen_put(screen, COLOUR_DIM, 0, "%-*s %-21s%-17s%8s%7s", name_width(screen), "POOL",
               "WORKERS (CORE-MAX)", "QUEUE", "REJECTED", "JOBS/S");
    if (count > room)
        screen_put(screen, COLOUR_DIM, 0, "  %zu more pools", count - room);
    screen_end_line(screen);
    size_t drawn = 0;
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < count && drawn < room; i++) {
            const json_t *pool = json_array_get(top->pools, i);
            const bool first =
                count <= room || member_int(pool, "running") || member_int(pool, "queued");
            if (first == (pass == 0)) {
                draw_pool(screen, top, pool);
                drawn++;
            }
        }
}

static int job_width(const struct screen *screen)
{
    const int width = (screen->columns - ID - WORKER - AGE) * 2 / 5;
    return width > 8 ? width : 8;
}

static void draw_titles(struct screen *screen, const char *title, const char *where,
                        const char *when, const char *last)
{
    screen_end_line(screen);
    screen_put(screen, COLOUR_BOLD, 0, "%*s ", ID + 1, title);
    screen_put(screen, COLOUR_DIM, 0, " %-*s%*s  %-*s  %s", WORKER, where, AGE, when,
               job_width(screen), "JOB", last);
    screen_end_line(screen);
}

/* All but its last column. */
static void begin_job(struct screen *screen, const struct top *top, const json_t *job,
                      const char *when)
{
    AUTO_BUFFER struct buffer what = {0};
    if (member_has(job, "name"))
        buffer_set_text(&what, member_text(job, "name"));
    else
        job_append_command(&what, job);
    screen->inverse = member_int(job, "id") == top->selected;
    screen_put(screen, NULL, 0, screen->inverse ? ">" : " ");
    screen_put(screen, job_colour(job), 0, "%*lld  ", ID, member_int(job, "id"));
    if (member_has(job, "worker"))
        screen_put(screen, NULL, WORKER, "%.9s/%lld", member_text(job, "pool"),
                   member_int(job, "worker"));
    else
        screen_put(screen, NULL, WORKER, "%s", member_text(job, "pool"));
    screen_put(screen, NULL, 0, "%*s  ", AGE, when);
    screen_put(screen, NULL, job_width(screen), "%s", buffer_text(&what));
    screen_put(screen, NULL, 0, "  ");
}

static void scroll_to_selected(struct top *top, size_t room)
{
    const size_t count = json_array_size(top->running);
    top->shown = count < room ? count : room;
    if (top->first_shown > count - top->shown)
        top->first_shown = count - top->shown;
    for (size_t i = 0; i < count; i++) {
        if (member_int(json_array_get(top->running, i), "id") != top->selected)
            continue;
        if (i < top->first_shown)
            top->first_shown = i;
        else if (i >= top->first_shown + room)
            top->first_shown = i + 1 - room;
    }
}

static void draw_running(struct screen *screen, struct top *top, int end)
{
    draw_titles(screen, "RUNNING", "WORKER", "AGE", "LAST OUTPUT");
    const size_t count = json_array_size(top->running);
    const size_t room = end > screen->row ? (size_t)(end - screen->row) : 1;
    scroll_to_selected(top, count > room && room > 1 ? room - 1 : room);
    for (size_t i = 0; i < top->shown; i++) {
        const json_t *job = json_array_get(top->running, top->first_shown + i);
        AUTO_BUFFER struct buffer line = {0};
        json_bytes_read(json_object_get(job, "last_line"), &line);
        begin_job(screen, top, job, job_run_time(job).text);
        screen_put(screen, COLOUR_DIM, 0, "%s", buffer_text(&line));
        screen_end_line(screen);
    }
    if (count > top->shown && room > 1)
        screen_put(screen, COLOUR_DIM, 0, "%*s%zu more", ID + 3, "", count - top->shown);
    else if (count == 0)
        screen_put(screen, COLOUR_DIM, 0, "%*snone", ID + 3, "");
    screen_skip_to(screen, end);
}

static void draw_failures(struct screen *screen, const struct top *top)
{
    draw_titles(screen, "FAILED", "WORKER", "AGO", "RESULT");
    size_t i;
    const json_t *job;
    json_array_foreach (top->failures, i, job) {
        const int64_t ago = time(NULL) - moment_read(job, "finished_at") / 1000;
        begin_job(screen, top, job, moment_format_span(ago * 1000).text);
        if (member_is(job, "state", "failed") && job_status(job).text[0])
            screen_put(screen, COLOUR_RED, 0, "%s%s", member_has(job, "signal") ? "" : "exit ",
                       job_status(job).text);
        else
            screen_put(screen, COLOUR_RED, 0, "%s", member_text(job, "state"));
        if (member_has(job, "reason"))
            screen_put(screen, COLOUR_DIM, 0, ": %s", member_text(job, "reason"));
        screen_end_line(screen);
    }
}

static void draw_overview(struct screen *screen, struct top *top)
{
    const int failures = (int)json_array_size(top->failures);
    screen_end_line(screen);
    draw_pools(screen, top);
    const int end = screen->rows - 1 - (failures + 2);
    const bool with_failures = failures && end >= screen->row + 3;
    draw_running(screen, top, with_failures ? end : screen->rows - 1);
    if (with_failures)
        draw_failures(screen, top);
}

static void draw_log(struct screen *screen, struct top *top)
{
    int count = 0;
    WORDS_FOREACH (line, &top->log)
        count++;
    top->page = screen->rows > 3 ? screen->rows - 3 : 1;
    top->scrolled = (int)least(top->scrolled, count > top->page ? count - top->page : 0);
    screen->inverse = true;
    screen_put(screen, NULL, 0, " Job %lld: %s", (long long)top->reading,
               count ? "the end of its stdout, then of its stderr" : "no output");
    screen_end_line(screen);
    int below = count - top->scrolled;
    WORDS_FOREACH (line, &top->log)
        if (--below >= 0 && below < top->page) {
            screen_put(screen, line[0] == 'e' ? COLOUR_YELLOW : NULL, 0, "%s", line + 1);
            screen_end_line(screen);
        }
}

static void draw_footer(struct screen *screen, const struct top *top)
{
    screen_skip_to(screen, screen->rows - 1);
    if (top->doomed)
        screen_put(screen, COLOUR_YELLOW, 0, "Cancel job %lld? y/n", (long long)top->doomed);
    else if (top->notice.message[0])
        screen_put(screen, COLOUR_YELLOW, 0, "%s", top->notice.message);
    else
        screen_put(screen, COLOUR_DIM, 0, "%s",
                   top->reading ? "↑↓ scroll   c cancel   q back"
                                : "↑↓ select   enter log   c cancel   q quit");
}

static void draw_frame(struct screen *screen, struct top *top)
{
    screen_begin(screen);
    draw_header(screen, top);
    if (top->reading)
        draw_log(screen, top);
    else
        draw_overview(screen, top);
    draw_footer(screen, top);
}

void top_draw(struct top *top)
{
    struct screen screen;
    /* Only the layout tells which jobs' output is worth fetching. */
    draw_frame(&screen, top);
    if (!top->reading && top_fetch_last_lines(top)) {
        buffer_free(&screen.frame);
        draw_frame(&screen, top);
    }
    screen_show(&screen);
}
