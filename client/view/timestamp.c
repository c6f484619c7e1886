#include "client/view/timestamp.h"

#include <time.h>

#include "common/instant.h"

int64_t timestamp_read(const json_t *time)
{
    int64_t ms = 0;
    struct error error;
    return json_is_string(time) && instant_parse(json_string_value(time), &ms, &error) ? ms : 0;
}

int64_t json_get_time(const json_t *object, const char *key)
{
    return timestamp_read(json_object_get(object, key));
}

static bool read_local(const json_t *object, const char *key, struct tm *parts)
{
    time_t seconds = json_get_time(object, key) / 1000;
    return seconds && localtime_r(&seconds, parts);
}

struct short_text timestamp_format(const json_t *object, const char *key)
{
    struct short_text out = {{0}};
    struct tm then;
    if (read_local(object, key, &then))
        strftime(out.text, sizeof out.text, "%F %T", &then);
    return out;
}

struct short_text timestamp_brief(const json_t *object, const char *key)
{
    struct short_text out = {{0}};
    struct tm then, today;
    time_t now = time(NULL);
    if (read_local(object, key, &then) && localtime_r(&now, &today))
        strftime(out.text, sizeof out.text,
                 then.tm_year == today.tm_year && then.tm_yday == today.tm_yday ? "%T" : "%F %R",
                 &then);
    return out;
}

struct short_text timestamp_with_day(int64_t ms)
{
    struct short_text out = {{0}};
    struct tm then;
    if (localtime_r(&(time_t){ms / 1000}, &then))
        strftime(out.text, sizeof out.text, "%a %F %T %Z", &then);
    return out;
}

struct short_text elapsed_format(int64_t ms)
{
    enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    int64_t step = ms >= DAY      ? HOUR
                   : ms >= HOUR   ? MINUTE
                   : ms >= MINUTE ? SECOND
                   : ms >= SECOND ? SECOND / 10
                                  : 1;
    return duration_format(ms < 0 ? 0 : ms / step * step);
}
