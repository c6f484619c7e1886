/* The timeline in characters. It reads the same without colour. */
#include "client/io/output.h"
#include "client/io/terminal.h"
#include "client/timeline/chart.h"

enum { LANES = 32, FEWEST_COLUMNS = 20, TICK_COLUMNS = 9 };

struct mark {
    const char *colour, *glyph;
};

static const struct mark marks[] = {
    [RESULT_SUCCEEDED] = {COLOUR_GREEN, "▇"},
    [RESULT_FAILED] = {COLOUR_RED, "x"},
    [RESULT_STOPPED] = {COLOUR_YELLOW, "~"},
    [RESULT_RUNNING] = {COLOUR_CYAN, ">"},
};
static const struct mark some_failed = {COLOUR_RED, "▒"}, half_idle = {COLOUR_GREEN, "▃"},
                         idle = {COLOUR_DIM, "·"};

/* NULL is the plain colour. */
static void paint(const char *colour, const char *text)
{
    static const char *current;
    if (colour != current && output_has_colour())
        printf(COLOUR_RESET "%s", colour ? colour : "");
    current = colour;
    fputs(text, stdout);
}

static struct mark mark_of(const struct bin *bin)
{
    const int64_t failed = bin->results[RESULT_FAILED];
    if (!bin->attempts)
        return idle;
    if (failed)
        return failed * 2 >= bin->attempts ? marks[RESULT_FAILED] : some_failed;
    if (bin->results[RESULT_STOPPED])
        return marks[RESULT_STOPPED];
    if (bin->results[RESULT_RUNNING])
        return marks[RESULT_RUNNING];
    return bin->busy < 0.5 ? half_idle : marks[RESULT_SUCCEEDED];
}

static void print_lanes(const struct chart *chart, int margin, size_t columns)
{
    AUTO_FREE struct bin *bins = chart_bins(chart, columns);
    for (size_t lane = 0; lane < chart->lane_count; lane++) {
        printf("%-*s", margin, chart_lane_name(&chart->lanes[lane]).text);
        for (size_t i = 0; i < columns; i++) {
            const struct mark mark = mark_of(&bins[lane * columns + i]);
            paint(mark.colour, mark.glyph);
        }
        paint(NULL, "\n");
    }
}

static int64_t print_queue(const struct chart *chart, int margin, size_t columns)
{
    int64_t peak;
    AUTO_FREE int64_t *depths = chart_depths(chart, columns, &peak);
    printf("%-*s", margin, "queue");
    for (size_t i = 0; i < columns; i++)
        paint(COLOUR_CYAN, terminal_bar(depths[i], peak));
    paint(NULL, "\n");
    return peak;
}

static void print_axis(const struct chart *chart, int margin, size_t columns)
{
    const int64_t tick = chart_tick(chart, (int64_t)columns / TICK_COLUMNS - 1);
    AUTO_BUFFER struct buffer axis = {0};
    for (int64_t at = 0; chart->from + at <= chart->to; at += tick) {
        const size_t column = (size_t)(chart_place(chart, chart->from + at) * (double)columns);
        const struct short_text label = duration_format(at);
        if (column >= axis.length && column + strlen(label.text) < columns)
            buffer_printf(&axis, "%*s|%s", (int)(column - axis.length), "", label.text);
    }
    printf("%*s", margin, "");
    paint(COLOUR_DIM, buffer_text(&axis));
    paint(NULL, "\n");
}

static void print_legend(const struct chart *chart, int64_t peak)
{
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        if (!chart->results[i])
            continue;
        paint(marks[i].colour, marks[i].glyph);
        paint(NULL, " ");
        printf("%lld %s   ", (long long)chart->results[i], result_names[i]);
    }
    printf("longest queue %lld\n", (long long)peak);
}

void chart_print_text(struct chart *chart, size_t width)
{
    chart_assign_lanes(chart, LANES);
    const size_t margin = chart_name_width(chart, strlen("queue")) + 2;
    const size_t columns = width > margin + FEWEST_COLUMNS ? width - margin : FEWEST_COLUMNS;
    AUTO_FREE char *title = chart_title(chart);
    paint(COLOUR_BOLD, title);
    paint(NULL, "\n");
    print_lanes(chart, (int)margin, columns);
    const int64_t peak = print_queue(chart, (int)margin, columns);
    print_axis(chart, (int)margin, columns);
    print_legend(chart, peak);
}
