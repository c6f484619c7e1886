#include <sys/param.h>
#include <time.h>

#include "client/io/json.h"
#include "client/io/terminal.h"
#include "client/top/screen.h"
#include "client/top/top.h"
#include "client/view/job.h"
#include "client/view/resource.h"
#include "client/view/timestamp.h"
#include "common/clock.h"

#define JOB_KEYS "a attach  p pause  s start  r retry  c cancel"

enum { ID = 7, WORKER = 13, AGE = 8, USAGE = 16, TITLE_ROWS = 2 };

static json_int_t total(const struct top *top, const char *key)
{
    json_int_t sum = 0;
    ARRAY_FOREACH (pool, top->pools)
        sum += json_get_int(pool, key);
    return sum;
}

static void draw_header(struct screen *screen, const struct top *top)
{
    screen_put(screen, COLOUR_BOLD, 0, "poold  ");
    if (top->away)
        screen_put(screen, COLOUR_RED, 0, "the daemon does not answer; trying again");
    else if (json_text_is(top->daemon, "state", "paused"))
        screen_put(screen, COLOUR_YELLOW, 0, "paused, until `poolctl daemon resume`");
    else if (json_has(top->daemon, "reason"))
        screen_put(screen, COLOUR_RED, 0, "%s: %s",
                   json_text_is(top->daemon, "state", "failing") ? "failing" : "disk nearly full",
                   json_get_text(top->daemon, "reason"));
    else
        screen_put(screen, NULL, 0, "%lld running, %lld queued, %lld waiting, %lld completed",
                   total(top, "running"), total(top, "queued"), total(top, "waiting"),
                   total(top, "completed"));
    if (screen->columns - screen->column > 8)
        screen_put(screen, COLOUR_DIM, screen->column - screen->columns, "%s",
                   timestamp_local(clock_wall_ms(), "%T").text);
    screen_end_line(screen);
}

static int job_width(const struct screen *screen)
{
    const int width = (screen->columns - ID - WORKER - AGE - USAGE) * 4 / 9;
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
    AUTO_BUFFER struct buffer what =
        json_has(job, "name") ? json_to_buffer(json_object_get(job, "name")) : job_command(job);
    screen->inverse = json_get_int(job, "id") == top->selected;
    screen_put(screen, NULL, 0, screen->inverse ? ">" : " ");
    screen_put(screen, job_colour(job), 0, "%*lld  ", ID, json_get_int(job, "id"));
    if (json_has(job, "worker"))
        screen_put(screen, NULL, WORKER, "%.9s/%lld", json_get_text(job, "pool"),
                   json_get_int(job, "worker"));
    else
        screen_put(screen, NULL, WORKER, "%s", json_get_text(job, "pool"));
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
        if (json_get_int(json_array_get(top->running, i), "id") != top->selected)
            continue;
        if (i < top->first_shown)
            top->first_shown = i;
        else if (i >= top->first_shown + room)
            top->first_shown = i + 1 - room;
    }
}

static void draw_usage(struct screen *screen, const json_t *usage)
{
    if (json_has(usage, "memory_bytes"))
        screen_put(screen, NULL, 0, "%4lld%% %8s  ", json_get_int(usage, "percent"),
                   size_format(json_get_int(usage, "memory_bytes")).text);
    else
        screen_put(screen, NULL, 0, "%*s", USAGE, "");
}

static void draw_running(struct screen *screen, struct top *top, int end)
{
    draw_titles(screen, "RUNNING", "WORKER", "AGE", "  CPU   MEMORY  LAST OUTPUT");
    const size_t count = json_array_size(top->running);
    const size_t room = end > screen->row ? (size_t)(end - screen->row) : 1;
    scroll_to_selected(top, count > room && room > 1 ? room - 1 : room);
    for (size_t i = 0; i < top->shown; i++) {
        const json_t *job = json_array_get(top->running, top->first_shown + i);
        AUTO_BUFFER struct buffer line = json_to_buffer(json_object_get(job, "last_line"));
        begin_job(screen, top, job,
                  json_get_bool(job, "paused") ? "paused" : job_run_time(job).text);
        draw_usage(screen, json_object_get(job, "usage"));
        screen_put(screen, COLOUR_DIM, 0, "%s", buffer_text(&line));
        screen_end_line(screen);
    }
    if (count > top->shown && room > 1)
        screen_put(screen, COLOUR_DIM, 0, "%*s%zu more", ID + 3, "", count - top->shown);
    else if (count == 0)
        screen_put(screen, COLOUR_DIM, 0, "%*snone", ID + 3, "");
    screen_skip_to(screen, end);
}

static void draw_queued(struct screen *screen, const struct top *top)
{
    draw_titles(screen, "QUEUED", "POOL", "AGE", "REASON");
    for (size_t i = 0; i < top->queued_shown; i++) {
        const json_t *job = json_array_get(top->queued, i);
        const int64_t age = time(NULL) - json_get_time(job, "submitted_at") / 1000;
        begin_job(screen, top, job, elapsed_format(age * 1000).text);
        screen_put(screen, COLOUR_DIM, 0, "%s",
                   json_has(job, "reason") ? json_get_text(job, "reason") : "waiting for its turn");
        screen_end_line(screen);
    }
}

static void draw_failures(struct screen *screen, const struct top *top)
{
    draw_titles(screen, "FAILED", "WORKER", "AGO", "RESULT");
    ARRAY_FOREACH (job, top->failures) {
        const int64_t ago = time(NULL) - json_get_time(job, "finished_at") / 1000;
        begin_job(screen, top, job, elapsed_format(ago * 1000).text);
        if (json_text_is(job, "state", "failed") && job_status(job).text[0])
            screen_put(screen, COLOUR_RED, 0, "%s%s", json_has(job, "signal") ? "" : "exit ",
                       job_status(job).text);
        else
            screen_put(screen, COLOUR_RED, 0, "%s", json_get_text(job, "state"));
        if (json_has(job, "reason"))
            screen_put(screen, COLOUR_DIM, 0, ": %s", json_get_text(job, "reason"));
        screen_end_line(screen);
    }
}

static bool is_any(const json_t *resource, const char *key)
{
    return json_number_value(json_object_get(resource, key)) > 0;
}

/* One line has all the totals. Below it, as many as there is room for say who holds them. */
static void draw_resources(struct screen *screen, const struct top *top)
{
    screen_put(screen, COLOUR_DIM, 0, "%s", top->resources ? "held " : "");
    ARRAY_FOREACH (resource, top->resources)
        if (is_any(resource, "used") || is_any(resource, "total"))
            screen_put(screen, is_any(resource, "used") ? NULL : COLOUR_DIM, 0, "  %s %s/%s",
                       json_get_text(resource, "name"),
                       resource_format(resource, resource, "used").text,
                       resource_format(resource, resource, "total").text);
    screen_end_line(screen);
    const int end = screen->row + screen->rows / 8;
    ARRAY_FOREACH (resource, top->resources) {
        AUTO_BUFFER struct buffer holders = {0};
        resource_append_holders(&holders, resource);
        if (holders.length == 0 || screen->row >= end)
            continue;
        screen_put(screen, COLOUR_DIM, 0, "       %-7s %s", json_get_text(resource, "name"),
                   holders.data);
        screen_end_line(screen);
    }
}

/* Queued jobs get what the running ones leave, or a third of the room. */
static void draw_overview(struct screen *screen, struct top *top)
{
    const int failures = (int)json_array_size(top->failures);
    draw_resources(screen, top);
    top_draw_pools(screen, top);
    const int room = screen->rows - 1 - screen->row - TITLE_ROWS;
    const int failure_rows = failures && room > failures + TITLE_ROWS ? failures + TITLE_ROWS : 0;
    const int shared = room - failure_rows - TITLE_ROWS;
    const int spare = shared - MAX((int)json_array_size(top->running), 1);
    const int queued = MIN((int)json_array_size(top->queued), MAX(MAX(spare, (shared + 1) / 3), 0));
    top->queued_shown = (size_t)queued;
    draw_running(screen, top,
                 queued && spare >= queued
                     ? screen->row + TITLE_ROWS + shared - spare
                     : screen->rows - 1 - failure_rows - (queued ? queued + TITLE_ROWS : 0));
    if (queued)
        draw_queued(screen, top);
    screen_skip_to(screen, screen->rows - 1 - failure_rows);
    if (failure_rows)
        draw_failures(screen, top);
}

static void draw_log(struct screen *screen, struct top *top)
{
    int count = 0;
    WORDS_FOREACH (line, &top->log)
        count++;
    top->page = screen->rows > 3 ? screen->rows - 3 : 1;
    top->scrolled = MIN(top->scrolled, count > top->page ? count - top->page : 0);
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
    if (top->to_cancel)
        screen_put(screen, COLOUR_YELLOW, 0, "Cancel job %lld? y/n", (long long)top->to_cancel);
    else if (top->notice.message[0])
        screen_put(screen, COLOUR_YELLOW, 0, "%s", top->notice.message);
    else
        screen_put(screen, COLOUR_DIM, 0, "%s",
                   top->reading ? "↑↓ scroll  " JOB_KEYS "  q back"
                                : "↑↓ select  enter log  " JOB_KEYS "  q quit");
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
    if (!top->reading && top_fetch_details(top)) {
        buffer_free(&screen.frame);
        draw_frame(&screen, top);
    }
    screen_show(&screen);
}
