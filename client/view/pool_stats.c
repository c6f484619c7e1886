#include "client/view/pool_stats.h"

#include "client/member.h"
#include "client/report.h"
#include "client/view/moment.h"
#include "client/view/sheet.h"

void pool_stats_attach(const json_t *pools, const json_t *stats)
{
    json_auto_t *by_name = json_object();
    size_t i;
    json_t *each;
    json_array_foreach (stats, i, each)
        json_object_set(by_name, member_text(each, "name"), each);
    json_array_foreach (pools, i, each)
        json_object_set(each, "stats", json_object_get(by_name, member_text(each, "name")));
}

static struct short_text span(const json_t *histogram, const char *member)
{
    const int64_t ms = member_ms(histogram, member);
    return ms < 10000 ? duration_format(ms) : moment_format_span(ms);
}

static void print_times(int width, const char *label, const json_t *histogram)
{
    const json_int_t count = member_int(histogram, "count");
    if (count)
        sheet_row(width, label, NULL, "p50 %s, p90 %s, p99 %s, max %s (%lld attempt%s)",
                  span(histogram, "p50").text, span(histogram, "p90").text,
                  span(histogram, "p99").text, span(histogram, "max").text, count,
                  report_plural(count));
}

void pool_stats_print(int label_width, const json_t *stats)
{
    const double busy = (double)member_ms(stats, "busy_seconds");
    const int64_t lived = member_ms(stats, "worker_seconds"), all = member_ms(stats, "seconds");
    if (!lived || !all)
        return;
    AUTO_FREE char *title = xasprintf("Since %s", moment_format(stats, "since").text);
    sheet_heading(title);
    print_times(label_width, "wait time", json_object_get(stats, "wait"));
    print_times(label_width, "run time", json_object_get(stats, "run"));
    sheet_row(label_width, "worker use", NULL, "%.0f%% of their time; %.1f busy on average",
              100 * busy / (double)lived, busy / (double)all);
}
