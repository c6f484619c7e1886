/* A "local" time here is what the zone's clocks show, counted in seconds as if it were UTC. */
#include "common/instant.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define DAY INT64_C(86400)
#define BLANKS " \t\r\n"
#define EXACT_FORMS "RFC 3339, such as 2027-03-01T09:00:00Z, or @ and epoch seconds"
#define LOCAL_FORMS "2027-03-01 09:00, 09:00, tomorrow 09:00, " EXACT_FORMS

/* What was written. */
struct spelling {
    enum { DAY_NEXT, DAY_TODAY, DAY_TOMORROW, DAY_DATE } day;
    int year, month, day_of_month, hour, minute, second, ms;
    bool has_offset;
    int offset; /* seconds east */
};

static bool take(const char **at, const char *word)
{
    const bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool take_blanks(const char **at)
{
    const size_t count = strspn(*at, BLANKS);
    *at += count;
    return count > 0;
}

static bool take_digits(const char **at, int fewest, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && isdigit((unsigned char)**at); count++)
        *number = *number * 10 + (*(*at)++ - '0');
    return count >= fewest;
}

/* Rounds up, since a job is never to start early. */
static bool take_fraction(const char **at, int *ms)
{
    if (!take(at, "."))
        return true;
    const size_t count = strspn(*at, "0123456789");
    for (size_t i = 0; i < 3; i++)
        *ms = *ms * 10 + (i < count ? (*at)[i] - '0' : 0);
    *ms += count > 3 && strspn(*at + 3, "0") < count - 3;
    *at += count;
    return count > 0;
}

static bool take_clock(const char **at, struct spelling *s)
{
    if (!take_digits(at, 1, 2, &s->hour) || !take(at, ":") || !take_digits(at, 2, 2, &s->minute))
        return false;
    return !take(at, ":") || (take_digits(at, 2, 2, &s->second) && take_fraction(at, &s->ms));
}

static bool take_offset(const char **at, struct spelling *s)
{
    take_blanks(at);
    s->has_offset = **at != '\0';
    if (!s->has_offset || take(at, "Z") || take(at, "UTC"))
        return true;
    const int sign = take(at, "-") ? -1 : take(at, "+");
    int hours, minutes;
    if (!sign || !take_digits(at, 2, 2, &hours))
        return false;
    take(at, ":");
    if (!take_digits(at, 2, 2, &minutes))
        return false;
    s->offset = sign * (hours * 60 + minutes) * 60;
    return hours < 24 && minutes < 60;
}

static bool take_dated(const char **at, struct spelling *s)
{
    s->day = DAY_DATE;
    if (!take_digits(at, 4, 4, &s->year) || !take(at, "-") || !take_digits(at, 1, 2, &s->month) ||
        !take(at, "-") || !take_digits(at, 1, 2, &s->day_of_month))
        return false;
    if (!(*at)[strspn(*at, BLANKS)])
        return true;
    return (take(at, "T") || take_blanks(at)) && take_clock(at, s) && take_offset(at, s);
}

static bool spell(const char *at, struct spelling *s)
{
    s->day = take(&at, "today") ? DAY_TODAY : take(&at, "tomorrow") ? DAY_TOMORROW : DAY_NEXT;
    const bool dated =
        s->day == DAY_NEXT && !take_clock(&(const char *){at}, &(struct spelling){0});
    take_blanks(&at);
    const bool read = dated ? take_dated(&at, s) : take_clock(&at, s);
    take_blanks(&at);
    return read && !*at;
}

static bool parse_epoch(const char *at, int64_t *ms)
{
    const size_t count = strspn(at, "0123456789");
    int64_t seconds = 0;
    int fraction = 0;
    if (count == 0 || count > 15)
        return false;
    for (size_t i = 0; i < count; i++)
        seconds = seconds * 10 + (*at++ - '0');
    if (!take_fraction(&at, &fraction))
        return false;
    *ms = seconds * 1000 + fraction;
    return !at[strspn(at, BLANKS)];
}

static bool refuse_spelling(const char *text, const char *forms, struct error *error)
{
    const size_t digits = strspn(text, "0123456789");
    const bool day_or_month = digits >= 1 && digits <= 2 && text[digits] &&
                              strchr("/.-", text[digits]) &&
                              isdigit((unsigned char)text[digits + 1]);
    if (day_or_month)
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" is ambiguous, since some write the day first and some the "
                         "month; use %s",
                         text, forms);
    return error_set(error, ERROR_INVALID, "\"%.80s\" is not a time; use %s", text, forms);
}

static int64_t offset_at(int64_t instant)
{
    struct tm local = {0};
    localtime_r(&(time_t){instant}, &local);
    return local.tm_gmtoff;
}

/* The instants of a local time by the offsets before and after it. They differ near a change. */
struct readings {
    int64_t by_old, by_new;
    bool old_holds, new_holds;
};

static struct readings readings_of(int64_t local)
{
    const int64_t old = offset_at(local - DAY), new = offset_at(local + DAY);
    return (struct readings){local - old, local - new, offset_at(local - old) == old,
                             offset_at(local - new) == new};
}

static void format_offset(char out[static 8], int64_t offset)
{
    const int minutes = (int)(offset < 0 ? -offset : offset) / 60;
    snprintf(out, 8, "%c%02d:%02d", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

static bool resolve(const char *text, int64_t local, int64_t *instant, struct error *error)
{
    const struct readings r = readings_of(local);
    if (!r.old_holds && !r.new_holds)
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" does not exist here: the clocks skip it when they go forward",
                         text);
    *instant = r.old_holds ? r.by_old : r.by_new;
    if (!r.old_holds || !r.new_holds || r.by_old == r.by_new)
        return true;
    char first[8], second[8];
    format_offset(first, local - r.by_old);
    format_offset(second, local - r.by_new);
    return error_set(error, ERROR_INVALID,
                     "\"%.80s\" is ambiguous: it comes twice when the clocks go back; write the "
                     "date and time with %s for the first, or %s for the second",
                     text, first, second);
}

static int64_t time_of_day(const struct spelling *s)
{
    return (s->hour * INT64_C(60) + s->minute) * 60 + s->second;
}

static int64_t relative_midnight(const struct spelling *s, int64_t now)
{
    const int64_t local = now / 1000 + offset_at(now / 1000), today = local - local % DAY;
    const struct readings r = readings_of(today + time_of_day(s));
    const bool passed = (r.new_holds ? r.by_new : r.by_old) * 1000 + s->ms <= now;
    return today + (s->day == DAY_TOMORROW || (s->day == DAY_NEXT && passed) ? DAY : 0);
}

static bool dated_midnight(const struct spelling *s, int64_t *midnight)
{
    struct tm date = {
        .tm_year = s->year - 1900, .tm_mon = s->month - 1, .tm_mday = s->day_of_month};
    *midnight = timegm(&date);
    return date.tm_mon == s->month - 1 && date.tm_mday == s->day_of_month;
}

/* `now` is NULL if local times are not taken. */
static bool parse(const char *text, const int64_t *now, int64_t *ms, struct error *error)
{
    const char *forms = now ? LOCAL_FORMS : EXACT_FORMS;
    struct spelling s = {0};
    if (*text == '@')
        return parse_epoch(text + 1, ms) || refuse_spelling(text, forms, error);
    if (!spell(text, &s))
        return refuse_spelling(text, forms, error);
    int64_t midnight = 0, instant = 0;
    if (s.hour > 23 || s.minute > 59 || s.second > 60)
        return error_set(error, ERROR_INVALID, "\"%.80s\": a day has no such time", text);
    if (s.day == DAY_DATE && !dated_midnight(&s, &midnight))
        return error_set(error, ERROR_INVALID, "\"%.80s\": the calendar has no such day", text);
    if (s.has_offset)
        instant = midnight + time_of_day(&s) - s.offset;
    else if (!now)
        return error_set(error, ERROR_INVALID, "\"%.80s\" has no time zone; use %s", text, forms);
    else if (!resolve(text,
                      (s.day == DAY_DATE ? midnight : relative_midnight(&s, *now)) +
                          time_of_day(&s),
                      &instant, error))
        return false;
    *ms = instant * 1000 + s.ms;
    return true;
}

static bool parse_in_range(const char *text, const int64_t *now, int64_t *ms, struct error *error)
{
    int64_t parsed = 0;
    take_blanks(&text);
    if (!parse(text, now, &parsed, error))
        return false;
    if (parsed < 0 || parsed > INSTANT_MAX)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not in the years 1970 to 9999", text);
    *ms = parsed;
    return true;
}

bool instant_parse(const char *text, int64_t *ms, struct error *error)
{
    return parse_in_range(text, NULL, ms, error);
}

bool instant_parse_local(const char *text, int64_t now, int64_t *ms, struct error *error)
{
    tzset();
    return parse_in_range(text, &now, ms, error);
}
