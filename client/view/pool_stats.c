#include "client/view/pool_stats.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/details.h"
#include "client/view/timestamp.h"

void pool_stats_attach(const json_t *pools, const json_t *stats)
{
    json_auto_t *by_name = json_object();
    ARRAY_FOREACH (each, stats)
        json_object_set(by_name, json_get_text(each, "name"), each);
    ARRAY_FOREACH (each, pools)
        json_object_set(each, "stats", json_object_get(by_name, json_get_text(each, "name")));
}

static struct short_text span(const json_t *histogram, const char *member)
{
    const int64_t ms = json_get_ms(histogram, member);
    return ms < 10000 ? duration_format(ms) : elapsed_format(ms);
}

static void print_times(int width, const char *label, const json_t *histogram)
{
    const json_int_t count = json_get_int(histogram, "count");
    if (count)
        details_row(width, label, NULL, "p50 %s, p90 %s, p99 %s, max %s (%lld attempt%s)",
                    span(histogram, "p50").text, span(histogram, "p90").text,
                    span(histogram, "p99").text, span(histogram, "max").text, count,
                    report_plural(count));
}

void pool_stats_print(int label_width, const json_t *stats)
{
    const double busy = (double)json_get_ms(stats, "busy_seconds");
    const int64_t lived = json_get_ms(stats, "worker_seconds"), all = json_get_ms(stats, "seconds");
    if (!lived || !all)
        return;
    AUTO_FREE char *title = xasprintf("Since %s", timestamp_format(stats, "since").text);
    details_heading(title);
    print_times(label_width, "wait time", json_object_get(stats, "wait"));
    print_times(label_width, "run time", json_object_get(stats, "run"));
    details_row(label_width, "worker use", NULL, "%.0f%% of their time; %.1f busy on average",
                100 * busy / (double)lived, busy / (double)all);
}
