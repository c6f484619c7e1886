/* The timeline as a picture with no script, link or background. Its colours are mid-tones, to be
 * read on a light page or a dark one. */
#include "client/timeline/chart.h"
#include "client/view/timestamp.h"

enum { WIDTH = 900, RIGHT = 20, TOP = 44, QUEUE_HEIGHT = 56, QUEUE_GAP = 18, AXIS_HEIGHT = 26 };
enum { LANES = 48, MOST_BARS = 2000, MOST_BINS = 1500, MOST_COLUMNS = 150, CHARACTER = 7 };

static const char *const colours[] = {"#2ea86b", "#e5484d", "#d99a1b", "#3b8eea"};

struct picture {
    FILE *out;
    const struct chart *chart;
    double left, width; /* of the plot */
    double pitch;       /* of the lanes */
    double bottom;      /* of the queue */
};

/* The daemon has escaped control characters and bad UTF-8; XML also forbids U+FFFE and U+FFFF. */
static void write_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
            fprintf(out, "\\xef\\xbf\\x%02x", (unsigned char)text[2]);
            text += 2;
        } else if (strchr("<>&\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
}

static void write_label(FILE *out, double x, double y, const char *anchor, const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    write_text(out, text);
    fputs("</text>\n", out);
}

/* Leaves the tag open. */
static void begin_rect(FILE *out, double x, double y, double width, double height, const char *fill)
{
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"", x, y,
            width, height, fill);
}

static double x_of(const struct picture *picture, int64_t time)
{
    return picture->left + chart_place(picture->chart, time) * picture->width;
}

static double y_of(const struct picture *picture, size_t lane)
{
    return TOP + (double)lane * picture->pitch;
}

static double bar_height(const struct picture *picture)
{
    return picture->pitch - 4;
}

static void write_heading(const struct picture *picture, const char *title)
{
    fputs("<text x=\"12\" y=\"22\" font-weight=\"bold\" font-size=\"13\">", picture->out);
    write_text(picture->out, title);
    fputs("</text>\n", picture->out);
    double x = WIDTH - RIGHT + 20;
    for (size_t i = RESULT_COUNT; i-- > 0;) {
        if (!picture->chart->results[i])
            continue;
        AUTO_FREE char *text =
            xasprintf("%lld %s", (long long)picture->chart->results[i], result_names[i]);
        x -= (double)(strlen(text) * CHARACTER + 32);
        begin_rect(picture->out, x, 12, 11, 11, colours[i]);
        fputs(" rx=\"2\"/>\n", picture->out);
        write_label(picture->out, x + 16, 22, "start", text);
    }
}

static void write_grid(const struct picture *picture)
{
    const struct chart *chart = picture->chart;
    const int64_t tick = chart_tick(chart, 10);
    for (int64_t at = 0; chart->from + at <= chart->to; at += tick) {
        const double x = x_of(picture, chart->from + at);
        fprintf(picture->out,
                "<path d=\"M%.1f %dV%.1f\" stroke=\"#808893\" stroke-opacity=\".25\"/>\n", x,
                TOP - 4, picture->bottom + 4);
        write_label(picture->out, x, picture->bottom + 18, "middle", duration_format(at).text);
    }
    for (size_t i = 0; i < chart->lane_count; i++) {
        begin_rect(picture->out, picture->left, y_of(picture, i), picture->width,
                   bar_height(picture), "#808893");
        fputs(" opacity=\".1\"/>\n", picture->out);
        write_label(picture->out, picture->left - 10, y_of(picture, i) + picture->pitch / 2 + 2,
                    "end", chart_lane_name(&chart->lanes[i]).text);
    }
}

static void write_bar(const struct picture *picture, const struct span *span)
{
    FILE *out = picture->out;
    const double x = x_of(picture, span->started_at), width = x_of(picture, span->finished_at) - x;
    begin_rect(out, x, y_of(picture, span->lane), width > 2 ? width - 1 : 1, bar_height(picture),
               colours[span->result]);
    fprintf(out, " rx=\"2\"><title>job %lld", (long long)span->job);
    if (span->attempt > 1)
        fprintf(out, ", attempt %lld", (long long)span->attempt);
    fputs(": ", out);
    write_text(out, span->state);
    fprintf(out, ", ran %s", elapsed_format(span->finished_at - span->started_at).text);
    if (span->queued_at)
        fprintf(out, ", waited %s", elapsed_format(span->started_at - span->queued_at).text);
    fputc('\n', out);
    write_text(out, span->label);
    fputs("</title></rect>\n", out);
}

/* Its height is shared among the results, and none that occurs is too thin to see. */
static void write_bin(const struct picture *picture, const struct bin *bin, double x, double y,
                      double width)
{
    FILE *out = picture->out;
    fprintf(out, "<g opacity=\"%.2f\"><title>", 0.45 + 0.55 * (bin->busy < 1 ? bin->busy : 1));
    double kinds = 0;
    for (size_t i = 0; i < RESULT_COUNT; i++)
        if (bin->results[i])
            fprintf(out, "%s%lld %s", kinds++ > 0 ? ", " : "", (long long)bin->results[i],
                    result_names[i]);
    fputs("</title>", out);
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        if (!bin->results[i])
            continue;
        const double share = (double)bin->results[i] / (double)bin->attempts;
        const double height = 2 + (bar_height(picture) - 2 * kinds) * share;
        begin_rect(out, x, y, width, height, colours[i]);
        fputs("/>", out);
        y += height;
    }
    fputs("</g>\n", out);
}

static void write_bins(const struct picture *picture)
{
    const size_t lanes = picture->chart->lane_count;
    const size_t columns = lanes * MOST_COLUMNS > MOST_BINS ? MOST_BINS / lanes : MOST_COLUMNS;
    const double width = picture->width / (double)columns;
    AUTO_FREE struct bin *bins = chart_bins(picture->chart, columns);
    for (size_t lane = 0; lane < lanes; lane++)
        for (size_t i = 0; i < columns; i++)
            if (bins[lane * columns + i].attempts)
                write_bin(picture, &bins[lane * columns + i], picture->left + (double)i * width,
                          y_of(picture, lane), width - 0.5);
}

static void write_queue(const struct picture *picture)
{
    FILE *out = picture->out;
    const size_t columns = (size_t)picture->width;
    int64_t peak;
    AUTO_FREE int64_t *depths = chart_depths(picture->chart, columns, &peak);
    fprintf(out, "<path fill=\"#8b7be8\" fill-opacity=\".35\" stroke=\"#8b7be8\" d=\"M%.0f %.0f",
            picture->left, picture->bottom);
    for (size_t i = 0; peak && i < columns; i++)
        if (i == 0 || depths[i] != depths[i - 1])
            fprintf(out, "H%.0fV%.1f", picture->left + (double)i,
                    picture->bottom - QUEUE_HEIGHT * (double)depths[i] / (double)peak);
    fprintf(out, "H%dV%.0fZ\"><title>longest queue: %lld</title></path>\n", WIDTH - RIGHT,
            picture->bottom, (long long)peak);
    AUTO_FREE char *most = xasprintf("peak %lld", (long long)peak);
    write_label(out, picture->left - 10, picture->bottom - 32, "end", "queue");
    write_label(out, picture->left - 10, picture->bottom - 16, "end", most);
}

void chart_write_svg(struct chart *chart, FILE *out)
{
    chart_assign_lanes(chart, LANES);
    const size_t longest = chart_name_width(chart, strlen("peak 100000"));
    bool merged = false;
    for (size_t i = 0; i < chart->lane_count; i++)
        merged |= chart->lanes[i].workers > 1;
    struct picture picture = {out, chart, .left = (double)(longest * CHARACTER + 16),
                              .pitch = chart->lane_count > 16 ? 15 : 22};
    picture.width = WIDTH - RIGHT - picture.left;
    picture.bottom = y_of(&picture, chart->lane_count) + QUEUE_GAP + QUEUE_HEIGHT;
    const double height = picture.bottom + AXIS_HEIGHT;
    AUTO_FREE char *title = chart_title(chart);
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" "
            "viewBox=\"0 0 %d %.0f\" font-family=\"system-ui, sans-serif\" font-size=\"12\" "
            "fill=\"#777f8a\">\n",
            WIDTH, height, WIDTH, height);
    write_heading(&picture, title);
    write_grid(&picture);
    if (merged || chart->started > MOST_BARS)
        write_bins(&picture);
    else
        for (size_t i = 0; i < chart->started; i++)
            write_bar(&picture, &chart->spans[i]);
    write_queue(&picture);
    fputs("</svg>\n", out);
}
