#include "client/view/timestamp.h"

#include <string.h>
#include <time.h>

#include "common/clock.h"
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

/* The formats are checked where it is called. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
struct short_text timestamp_local(int64_t ms, const char *format)
{
    struct short_text out = {{0}};
    struct tm parts;
    if (localtime_r(&(time_t){ms / 1000}, &parts))
        strftime(out.text, sizeof out.text, format, &parts);
    return out;
}

struct short_text timestamp_format(const json_t *object, const char *key)
{
    const int64_t ms = json_get_time(object, key);
    return timestamp_local(ms, ms >= 1000 ? "%F %T" : "");
}

struct short_text timestamp_brief(const json_t *object, const char *key)
{
    const int64_t ms = json_get_time(object, key);
    const bool today =
        strcmp(timestamp_local(ms, "%F").text, timestamp_local(clock_wall_ms(), "%F").text) == 0;
    return timestamp_local(ms, ms < 1000 ? "" : today ? "%T" : "%F %R");
}

struct short_text timestamp_with_day(int64_t ms)
{
    return timestamp_local(ms, "%a %F %T %Z");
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
