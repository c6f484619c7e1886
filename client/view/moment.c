#include "client/view/moment.h"

#include <stdlib.h>
#include <time.h>

#include "client/member.h"

int64_t moment_read(const json_t *object, const char *name)
{
    struct tm parts = {0};
    const char *fraction = strptime(member_text(object, name), "%Y-%m-%dT%H:%M:%S.", &parts);
    return fraction ? (int64_t)timegm(&parts) * 1000 + strtol(fraction, NULL, 10) : 0;
}

static bool read_local(const json_t *object, const char *name, struct tm *parts)
{
    time_t seconds = moment_read(object, name) / 1000;
    return seconds && localtime_r(&seconds, parts);
}

struct short_text moment_format(const json_t *object, const char *name)
{
    struct short_text out = {{0}};
    struct tm then;
    if (read_local(object, name, &then))
        strftime(out.text, sizeof out.text, "%F %T", &then);
    return out;
}

struct short_text moment_format_brief(const json_t *object, const char *name)
{
    struct short_text out = {{0}};
    struct tm then, today;
    time_t now = time(NULL);
    if (read_local(object, name, &then) && localtime_r(&now, &today))
        strftime(out.text, sizeof out.text,
                 then.tm_year == today.tm_year && then.tm_yday == today.tm_yday ? "%T" : "%F %R",
                 &then);
    return out;
}

struct short_text moment_format_span(int64_t ms)
{
    enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    int64_t step = ms >= DAY      ? HOUR
                   : ms >= HOUR   ? MINUTE
                   : ms >= MINUTE ? SECOND
                   : ms >= SECOND ? SECOND / 10
                                  : 1;
    return duration_format(ms < 0 ? 0 : ms / step * step);
}
