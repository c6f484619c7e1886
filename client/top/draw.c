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

enum { ID = 7, WORKER = 13, AGE = 8, USAGE = 16, FRAME_ROWS = 2 /* a title, and a line below */ };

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

static void draw_usage(struct screen *screen, const json_t *usage)
{
    if (json_has(usage, "memory_bytes"))
        screen_put(screen, NULL, 0, "%4lld%% %8s  ", json_get_int(usage, "percent"),
                   size_format(json_get_int(usage, "memory_bytes")).text);
    else
        screen_put(screen, NULL, 0, "%*s", USAGE, "");
}

static void draw_running(struct screen *screen, const struct top *top, const json_t *job)
{
    AUTO_BUFFER struct buffer line = json_to_buffer(json_object_get(job, "last_line"));
    begin_job(screen, top, job, json_get_bool(job, "paused") ? "paused" : job_run_time(job).text);
    draw_usage(screen, json_object_get(job, "usage"));
    screen_put(screen, COLOUR_DIM, 0, "%s", buffer_text(&line));
}

static void draw_queued(struct screen *screen, const struct top *top, const json_t *job)
{
    const int64_t age = time(NULL) - json_get_time(job, "submitted_at") / 1000;
    begin_job(screen, top, job, elapsed_format(age * 1000).text);
    screen_put(screen, COLOUR_DIM, 0, "%s",
               json_has(job, "reason") ? json_get_text(job, "reason") : "waiting for its turn");
}

static void draw_failed(struct screen *screen, const struct top *top, const json_t *job)
{
    const int64_t ago = time(NULL) - json_get_time(job, "finished_at") / 1000;
    begin_job(screen, top, job, elapsed_format(ago * 1000).text);
    if (json_text_is(job, "state", "failed") && job_status(job).text[0])
        screen_put(screen, COLOUR_RED, 0, "%s%s", json_has(job, "signal") ? "" : "exit ",
                   job_status(job).text);
    else
        screen_put(screen, COLOUR_RED, 0, "%s", json_get_text(job, "state"));
    if (json_has(job, "reason"))
        screen_put(screen, COLOUR_DIM, 0, ": %s", json_get_text(job, "reason"));
}

static const struct section {
    const char *title, *where, *when, *last;
    void (*draw)(struct screen *screen, const struct top *top, const json_t *job);
} sections[TOP_SECTIONS] = {
    {"RUNNING", "WORKER", "AGE", "  CPU   MEMORY  LAST OUTPUT", draw_running},
    {"QUEUED", "POOL", "AGE", "REASON", draw_queued},
    {"FAILED", "WORKER", "AGO", "RESULT", draw_failed},
};

/* The lists take rows in turn. That of the running jobs has its frame even if it is empty. */
static void share_rows(struct top *top, int room)
{
    const size_t most = (size_t)MAX(room, 0);
    room -= FRAME_ROWS;
    for (size_t i = 0; i < TOP_SECTIONS; i++)
        top->lists[i].shown = 0;
    for (size_t row = 0; room > 0 && row < most; row++) {
        for (size_t i = 0; i < TOP_SECTIONS; i++) {
            struct top_list *list = &top->lists[i];
            const int cost = 1 + (row == 0 && i != TOP_RUNNING ? FRAME_ROWS : 0);
            if (list->shown == row && row < json_array_size(list->jobs) && cost <= room) {
                list->shown++;
                room -= cost;
            }
        }
    }
}

static void scroll_to(struct top_list *list, int64_t selected)
{
    const size_t count = json_array_size(list->jobs);
    list->first = MIN(list->first, count - list->shown);
    for (size_t i = 0; i < count && list->shown; i++) {
        if (json_get_int(json_array_get(list->jobs, i), "id") != selected)
            continue;
        if (i < list->first)
            list->first = i;
        else if (i >= list->first + list->shown)
            list->first = i + 1 - list->shown;
    }
}

static void draw_list(struct screen *screen, const struct top *top, enum top_section index)
{
    const struct section *section = &sections[index];
    const struct top_list *list = &top->lists[index];
    const size_t count = json_array_size(list->jobs);
    screen_put(screen, COLOUR_BOLD, 0, "%*s ", ID + 1, section->title);
    screen_put(screen, COLOUR_DIM, 0, " %-*s%*s  %-*s  %s", WORKER, section->where, AGE,
               section->when, job_width(screen), "JOB", section->last);
    screen_end_line(screen);
    for (size_t i = 0; i < list->shown; i++) {
        section->draw(screen, top, json_array_get(list->jobs, list->first + i));
        screen_end_line(screen);
    }
    if (count > list->shown)
        screen_put(screen, COLOUR_DIM, 0, "%*s%zu%s more", ID + 3, "", count - list->shown,
                   list->is_cut ? " or" : "");
    else if (count == 0)
        screen_put(screen, COLOUR_DIM, 0, "%*snone", ID + 3, "");
    screen_end_line(screen);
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

static void draw_overview(struct screen *screen, struct top *top)
{
    draw_resources(screen, top);
    top_draw_pools(screen, top);
    screen_end_line(screen);
    share_rows(top, screen->rows - 1 - screen->row);
    for (enum top_section i = 0; i < TOP_SECTIONS; i++) {
        scroll_to(&top->lists[i], top->selected);
        if (top->lists[i].shown || i == TOP_RUNNING)
            draw_list(screen, top, i);
    }
}

static void draw_log(struct screen *screen, struct top *top)
{
    const int count = (int)buffer_count_words(&top->log);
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
