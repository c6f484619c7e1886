#include "client/view/progress.h"

#include <langinfo.h>
#include <locale.h>
#include <unistd.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/io/terminal.h"
#include "client/view/job.h"
#include "client/view/timestamp.h"
#include "common/buffer.h"
#include "common/clock.h"

enum {
    DEFAULT_COLUMNS = 80,
    FEWEST_CELLS = 8,
    MOST_CELLS = 40,
    TEXT_COLUMNS = 60,
    RATE_AFTER_MS = 500
};

struct progress progress_new(bool bar_wanted)
{
    bool terminal = isatty(STDERR_FILENO);
    bool bar = bar_wanted && terminal_can_draw(STDERR_FILENO);
    if (bar)
        setlocale(LC_CTYPE, "");
    return (struct progress){.terminal = terminal, .bar = bar, .began = clock_monotonic_ms()};
}

/* Returns the jobs that ended a second, or 0 if it is too early to say. */
static double measure_rate(struct progress *progress, json_int_t ended)
{
    int64_t now = clock_monotonic_ms();
    if (!progress->rate_since || ended < progress->ended_before) {
        progress->rate_since = now;
        progress->ended_before = ended;
    }
    int64_t span = now - progress->rate_since;
    return span < RATE_AFTER_MS ? 0
                                : (double)(ended - progress->ended_before) * 1000 / (double)span;
}

static void append_rate(struct buffer *text, double rate)
{
    const char *unit = rate >= 1 ? "s" : rate * 60 >= 1 ? "min" : "h";
    double shown = rate * (rate >= 1 ? 1 : rate * 60 >= 1 ? 60 : 3600);
    buffer_printf(text, ", %.*f/%s", shown < 10, shown, unit);
}

static void append_figures(struct buffer *text, const json_t *states, json_int_t total,
                           bool growing, double rate)
{
    json_int_t ended = job_count_ended(states), failed = job_count_unsuccessful(states);
    buffer_printf(text, "%lld/%lld%s done", ended, total, growing ? "+" : "");
    if (failed)
        buffer_printf(text, ", %lld failed", failed);
    buffer_printf(text, ", %lld running", json_get_int(states, "running"));
    if (rate <= 0)
        return;
    append_rate(text, rate);
    int64_t seconds_left = (int64_t)((double)(total - ended) / rate) + 1;
    if (!growing)
        buffer_printf(text, ", %s left", elapsed_format(seconds_left * 1000).text);
}

static void append_cells(struct buffer *line, json_int_t count, const char *colour,
                         const char *glyph)
{
    bool coloured = count > 0 && terminal_has_colour(STDERR_FILENO);
    buffer_printf(line, "%s", coloured ? colour : "");
    for (json_int_t i = 0; i < count; i++)
        buffer_printf(line, "%s", glyph);
    buffer_printf(line, "%s", coloured ? COLOUR_RESET : "");
}

static void append_bar(struct buffer *line, int cells, const json_t *states, json_int_t total)
{
    bool utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    json_int_t failed = job_count_unsuccessful(states);
    /* Rounded up, so that one failure in a million shows. */
    json_int_t bad = (failed * cells + total - 1) / total;
    json_int_t ended = job_count_ended(states) * cells / total;
    json_int_t good = ended > bad ? ended - bad : 0;
    append_cells(line, good, COLOUR_GREEN, utf8 ? "\u2588" : "#");
    append_cells(line, bad, COLOUR_RED, utf8 ? "\u2593" : "x");
    append_cells(line, cells - good - bad, COLOUR_DIM, utf8 ? "\u2591" : ".");
    buffer_printf(line, " ");
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void progress_draw(struct progress *progress, const json_t *states, json_int_t total, bool growing)
{
    if (!progress->bar || total == 0 || is_in_background())
        return;
    AUTO_BUFFER struct buffer text = {0};
    append_figures(&text, states, total, growing, measure_rate(progress, job_count_ended(states)));

    /* The last column stays empty: a line that wraps cannot be drawn over. */
    int room = terminal_size(STDERR_FILENO, DEFAULT_COLUMNS).ws_col - 1;
    int cells = room - 1 - (text.length > TEXT_COLUMNS ? (int)text.length : TEXT_COLUMNS);
    AUTO_BUFFER struct buffer line = {0};
    if (cells >= FEWEST_CELLS)
        append_bar(&line, cells < MOST_CELLS ? cells : MOST_CELLS, states, total);
    buffer_printf(&line, "%.*s", room, text.data);
    report_status(line.data);
}
