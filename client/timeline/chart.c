#include "client/timeline/chart.h"

#include <stdlib.h>
#include <sys/param.h>

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/timestamp.h"

const char *const result_names[] = {"succeeded", "failed", "cut short", "running"};

/* The columns of a row of job.timeline. */
enum { ID, ATTEMPT, POOL, WORKER, STATE, QUEUED_AT, STARTED_AT, FINISHED_AT, LABEL };

/* Equal strings share one copy, so that pools can be told apart by address. */
static const char *text_at(const struct chart *chart, const json_t *row, size_t index)
{
    json_t *value = json_array_get(row, index);
    const char *text = json_string_value(value);
    const json_t *known = text ? json_object_get(chart->strings, text) : NULL;
    if (known)
        return json_string_value(known);
    json_object_set_nocheck(chart->strings, text, value);
    return text ? text : "";
}

static enum result result_of(const char *state)
{
    if (strcmp(state, "succeeded") == 0)
        return RESULT_SUCCEEDED;
    if (strcmp(state, "running") == 0)
        return RESULT_RUNNING;
    return strcmp(state, "cancelled") == 0 || strcmp(state, "interrupted") == 0 ? RESULT_STOPPED
                                                                                : RESULT_FAILED;
}

static void add_span(struct chart *chart, const json_t *row)
{
    struct span *span = &chart->spans[chart->count++];
    *span = (struct span){
        .job = json_int_at(row, ID),
        .attempt = json_int_at(row, ATTEMPT),
        .worker = json_int_at(row, WORKER),
        .queued_at = json_int_at(row, QUEUED_AT),
        .started_at = json_int_at(row, STARTED_AT),
        .finished_at = json_int_at(row, FINISHED_AT),
        .pool = text_at(chart, row, POOL),
        .state = text_at(chart, row, STATE),
        .label = text_at(chart, row, LABEL),
    };
    span->result = result_of(span->state);
    chart->started += span->started_at != 0;
    chart->results[span->result] += span->started_at != 0;
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (!a->started_at != !b->started_at)
        return a->started_at ? -1 : 1;
    if (a->pool != b->pool)
        return strcmp(a->pool, b->pool);
    return a->worker != b->worker ? compare(a->worker, b->worker)
                                  : compare(a->started_at, b->started_at);
}

static void set_range(struct chart *chart, int64_t since, int64_t now)
{
    chart->from = now;
    for (struct span *span = chart->spans; span < chart->spans + chart->count; span++) {
        const int64_t begin = span->queued_at ? span->queued_at : span->started_at;
        span->finished_at = span->finished_at ? span->finished_at : now;
        chart->from = MIN(chart->from, begin);
        chart->to = MAX(chart->to, span->finished_at);
    }
    chart->from = MAX(chart->from, since);
    chart->to = MAX(chart->to, chart->from + 1);
}

void chart_load(struct chart *chart, struct conn *conn, json_t *params, int64_t since)
{
    *chart = (struct chart){.strings = json_object()};
    int64_t now = 0;
    for (json_t *page = NULL; rpc_next_page(conn, "job.timeline", params, &page);) {
        const json_t *rows = json_object_get(page, "rows");
        chart->spans = xreallocarray(chart->spans, chart->count + json_array_size(rows) + 1,
                                     sizeof *chart->spans);
        ARRAY_FOREACH (row, rows)
            add_span(chart, row);
        now = json_get_int(page, "now");
    }
    json_decref(params);
    qsort(chart->spans, chart->count, sizeof *chart->spans, compare_spans);
    set_range(chart, since, now);
}

void chart_free(struct chart *chart)
{
    free(chart->spans);
    free(chart->lanes);
    json_decref(chart->strings);
}

/* Returns false if some pools had to share the last lane. */
static bool fill_lanes(struct chart *chart, size_t most, int64_t workers_each)
{
    struct lane *lane = NULL;
    chart->lane_count = 0;
    for (struct span *span = chart->spans; span < chart->spans + chart->started; span++) {
        if (!lane || span->pool != span[-1].pool || span->worker != span[-1].worker) {
            const bool apart = !lane || span->pool != lane->pool || lane->first == 0 ||
                               lane->workers == workers_each;
            if (!lane || (apart && chart->lane_count < most)) {
                lane = &chart->lanes[chart->lane_count++];
                *lane = (struct lane){.pool = span->pool, .first = span->worker};
            } else if (apart) {
                lane->pool = NULL;
            }
            lane->last = span->worker;
            lane->workers++;
        }
        span->lane = chart->lane_count - 1;
    }
    return !lane || lane->pool;
}

void chart_assign_lanes(struct chart *chart, size_t most)
{
    chart->lanes = xcalloc(most, sizeof *chart->lanes);
    int64_t workers_each = 1;
    while (!fill_lanes(chart, most, workers_each) && (size_t)workers_each < chart->started)
        workers_each *= 2;
}

double chart_place(const struct chart *chart, int64_t time)
{
    const double place = (double)(time - chart->from) / (double)(chart->to - chart->from);
    return place < 0 ? 0 : place > 1 ? 1 : place;
}

static size_t column_at(double place, size_t columns)
{
    const size_t column = (size_t)(place * (double)columns);
    return column < columns ? column : columns - 1;
}

static void bin_span(const struct chart *chart, const struct span *span, struct bin *bins,
                     size_t columns)
{
    const double begin = chart_place(chart, span->started_at);
    const double end = chart_place(chart, span->finished_at);
    for (size_t i = column_at(begin, columns); i <= column_at(end, columns); i++) {
        const double left = begin * (double)columns - (double)i;
        const double right = end * (double)columns - (double)i;
        bins[i].attempts++;
        bins[i].results[span->result]++;
        bins[i].busy += ((right < 1 ? right : 1) - (left > 0 ? left : 0)) /
                        (double)chart->lanes[span->lane].workers;
    }
}

struct bin *chart_bins(const struct chart *chart, size_t columns)
{
    struct bin *bins = xcalloc(chart->lane_count * columns + 1, sizeof *bins);
    for (const struct span *span = chart->spans; span < chart->spans + chart->started; span++)
        bin_span(chart, span, bins + span->lane * columns, columns);
    return bins;
}

static int compare_steps(const void *a, const void *b)
{
    return compare(*(const int64_t *)a, *(const int64_t *)b);
}

int64_t *chart_depths(const struct chart *chart, size_t columns, int64_t *peak)
{
    /* Twice the time, plus 1 for an arrival: so at one time, departures come first. */
    AUTO_FREE int64_t *steps = xcalloc(2 * chart->count + 1, sizeof *steps);
    size_t count = 0;
    for (const struct span *span = chart->spans; span < chart->spans + chart->count; span++) {
        const int64_t left = span->started_at ? span->started_at : span->finished_at;
        if (span->queued_at && left > span->queued_at && left > chart->from) {
            steps[count++] = span->queued_at * 2 + 1;
            steps[count++] = left * 2;
        }
    }
    qsort(steps, count, sizeof *steps, compare_steps);
    int64_t *depths = xcalloc(columns, sizeof *depths), depth = 0;
    *peak = 0;
    for (size_t column = 0, i = 0; column < columns; column++) {
        depths[column] = depth;
        while (i < count && column_at(chart_place(chart, steps[i] / 2), columns) == column) {
            depth += steps[i++] % 2 ? 1 : -1;
            depths[column] = depth > depths[column] ? depth : depths[column];
        }
        *peak = depths[column] > *peak ? depths[column] : *peak;
    }
    return depths;
}

int64_t chart_tick(const struct chart *chart, int64_t most)
{
    static const int64_t ticks[] = {
        1,      2,      5,       10,      20,      50,       100,      200,      500,
        1000,   2000,   5000,    10000,   15000,   30000,    60000,    120000,   300000,
        600000, 900000, 1800000, 3600000, 7200000, 10800000, 21600000, 43200000, 86400000,
    };
    int64_t tick = ticks[0];
    for (size_t i = 1; (chart->to - chart->from) / tick > most; i++)
        tick = i < COUNT_OF(ticks) ? ticks[i] : tick * 2;
    return tick;
}

struct short_text chart_lane_name(const struct lane *lane)
{
    enum { POOL_SHOWN = 14 };
    struct short_text name = {"other pools"};
    if (!lane->pool)
        return name;
    char workers[24] = "caller";
    if (lane->first != lane->last)
        snprintf(workers, sizeof workers, "%d-%d", (int)lane->first, (int)lane->last);
    else if (lane->first)
        snprintf(workers, sizeof workers, "%d", (int)lane->first);
    snprintf(name.text, sizeof name.text, "%.*s%s %s", POOL_SHOWN, lane->pool,
             strlen(lane->pool) > POOL_SHOWN ? "~" : "", workers);
    return name;
}

size_t chart_name_width(const struct chart *chart, size_t least)
{
    for (size_t i = 0; i < chart->lane_count; i++)
        least = MAX(least, strlen(chart_lane_name(&chart->lanes[i]).text));
    return least;
}

char *chart_title(const struct chart *chart)
{
    return xasprintf(
        "%zu attempt%s in %s, from %s", chart->started, report_plural((long long)chart->started),
        elapsed_format(chart->to - chart->from).text, timestamp_local(chart->from, "%F %T").text);
}
