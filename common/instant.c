/* A "local" time here is what the zone's clocks show, counted in seconds as if it were UTC. */
#include "common/instant.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/instant_syntax.h"
#include "common/units.h"

#define DAY INT64_C(86400)
#define EXACT_FORMS "RFC 3339, such as 2027-03-01T09:00:00Z, or @ and epoch seconds"
#define LOCAL_FORMS "8pm, 20:00, tomorrow, friday 20:00, 2027-03-01 09:00, now + 2h, " EXACT_FORMS
#define PAST_FORMS "2h, 3 days ago, yesterday, monday, 09:00, 2027-03-01 09:00, " EXACT_FORMS

static bool refuse_syntax(const char *text, const char *forms, struct error *error)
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

/* A local time read with the UTC offset of the day before, and of the day after. The two differ
 * near a change of the clocks. */
struct candidates {
    int64_t by_old, by_new;
    bool old_holds, new_holds;
};

static struct candidates candidates_of(int64_t local)
{
    const int64_t old = offset_at(local - DAY), new = offset_at(local + DAY);
    return (struct candidates){local - old, local - new, offset_at(local - old) == old,
                               offset_at(local - new) == new};
}

static void format_offset(char out[static 8], int64_t offset)
{
    const int minutes = (int)(offset < 0 ? -offset : offset) / 60;
    snprintf(out, 8, "%c%02d:%02d", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

static bool resolve(const char *text, int64_t local, int64_t *instant, struct error *error)
{
    const struct candidates r = candidates_of(local);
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

static int64_t time_of_day(const struct instant_syntax *s)
{
    return (s->hour * INT64_C(60) + s->minute) * 60 + s->second;
}

static bool has_passed(const struct instant_syntax *s, int64_t midnight, int64_t now)
{
    const struct candidates r = candidates_of(midnight + time_of_day(s));
    return (r.new_holds ? r.by_new : r.by_old) * 1000 + s->ms <= now;
}

static int64_t midnight_before(int64_t now)
{
    const int64_t local = now / 1000 + offset_at(now / 1000);
    return local - local % DAY;
}

static struct tm date_of(int64_t midnight)
{
    struct tm date = {0};
    gmtime_r(&(time_t){midnight}, &date);
    return date;
}

static int64_t latest_midnight(const struct instant_syntax *s, int64_t now)
{
    const int64_t today = midnight_before(now);
    const bool passed = has_passed(s, today, now);
    if (s->day != DAY_OF_WEEK)
        return today - (s->day == DAY_YESTERDAY || (s->day == DAY_NONE && !passed) ? DAY : 0);
    const int back = (date_of(today).tm_wday - s->weekday + 7) % 7;
    return today - (back == 0 && !passed ? 7 : back) * DAY;
}

/* As for at(1), `4pm + 3 days` counts from today, whatever the time is. */
static int64_t relative_midnight(const struct instant_syntax *s, int64_t now)
{
    const int64_t today = midnight_before(now);
    const bool passed = has_passed(s, today, now);
    if (s->day == DAY_OF_WEEK) {
        const int ahead = (s->weekday - date_of(today).tm_wday + 7) % 7;
        return today + (ahead == 0 && (passed || s->next) ? 7 : ahead) * DAY;
    }
    const bool tomorrow =
        s->day == DAY_TOMORROW || (s->day == DAY_NONE && passed && s->later < DAY * 1000);
    return today + (tomorrow ? DAY : 0);
}

static bool midnight_in_year(const struct instant_syntax *s, int year, int64_t *midnight)
{
    struct tm date = {.tm_year = year - 1900, .tm_mon = s->month - 1, .tm_mday = s->day_of_month};
    *midnight = timegm(&date);
    return date.tm_mon == s->month - 1 && date.tm_mday == s->day_of_month;
}

/* False if the calendar has no such day. A date without a year is the next one, or today. */
static bool find_midnight(const struct instant_syntax *s, int64_t now, int64_t *midnight)
{
    if (s->day != DAY_DATE) {
        *midnight = s->past && s->day != DAY_TOMORROW && !s->next ? latest_midnight(s, now)
                                                                  : relative_midnight(s, now);
        return true;
    }
    if (s->year >= 0)
        return midnight_in_year(s, s->year, midnight);
    const int year = date_of(midnight_before(now)).tm_year + 1900;
    if (s->past)
        return (midnight_in_year(s, year, midnight) && *midnight <= midnight_before(now)) ||
               midnight_in_year(s, year - 1, midnight);
    return (midnight_in_year(s, year, midnight) && *midnight >= midnight_before(now)) ||
           midnight_in_year(s, year + 1, midnight);
}

/* Whole days are added on the calendar, so that they keep the time of day. */
static bool to_epoch_ms(const char *text, const struct instant_syntax *s, int64_t now, int64_t *ms,
                        struct error *error)
{
    int64_t midnight = 0;
    if (s->hour > 23 || s->minute > 59 || s->second > 60)
        return error_set(error, ERROR_INVALID, "\"%.80s\": a day has no such time", text);
    if (!find_midnight(s, now, &midnight))
        return error_set(error, ERROR_INVALID, "\"%.80s\": the calendar has no such day", text);
    const int64_t local = midnight + s->later / (DAY * 1000) * DAY + time_of_day(s);
    int64_t instant = local - s->offset;
    if (!s->has_offset && !resolve(text, local, &instant, error))
        return false;
    *ms = instant * 1000 + s->ms + s->later % (DAY * 1000);
    return true;
}

/* `now` is NULL if local times are not taken. */
static bool parse(const char *text, const int64_t *now, bool past, int64_t *ms, struct error *error)
{
    const char *forms = past ? PAST_FORMS : now ? LOCAL_FORMS : EXACT_FORMS;
    struct instant_syntax s;
    if (*text == '@')
        return instant_syntax_read_epoch(text + 1, ms) || refuse_syntax(text, forms, error);
    if (!instant_syntax_read(text, &s) || (s.day == DAY_YESTERDAY && !past))
        return refuse_syntax(text, forms, error);
    s.past = past;
    if (!now && !s.has_offset)
        return error_set(error, ERROR_INVALID, "\"%.80s\" has no time zone; use %s", text, forms);
    if (now && s.day == DAY_NONE && !s.has_clock) {
        *ms = *now + s.later;
        return true;
    }
    return to_epoch_ms(text, &s, now ? *now : 0, ms, error);
}

static bool parse_in_range(const char *text, const int64_t *now, bool past, int64_t *ms,
                           struct error *error)
{
    int64_t parsed = 0;
    text += strspn(text, " \t\r\n");
    if (!parse(text, now, past, &parsed, error))
        return false;
    if (parsed < 0 || parsed > INSTANT_MAX)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not in the years 1970 to 9999", text);
    *ms = parsed;
    return true;
}

bool instant_parse(const char *text, int64_t *ms, struct error *error)
{
    return parse_in_range(text, NULL, false, ms, error);
}

bool instant_parse_local(const char *text, int64_t now, int64_t *ms, struct error *error)
{
    tzset();
    return parse_in_range(text, &now, false, ms, error);
}

/* A bare number is not taken for seconds, since it may as well be a year or a time of day. */
bool instant_parse_past(const char *text, int64_t now, int64_t *ms, struct error *error)
{
    const char *ago = strcasestr(text, "ago");
    const size_t length = ago && !ago[3] ? (size_t)(ago - text) : strlen(text);
    AUTO_FREE char *span = xasprintf("%.*s", (int)length, text);
    int64_t before = 0;
    if (strpbrk(span, "smhdwSMHDW") &&
        duration_parse(span + (*span == '-'), &before, &(struct error){0})) {
        *ms = before < now ? now - before : 1;
        return true;
    }
    if (*text && !text[strspn(text, "0123456789")])
        return refuse_syntax(text, PAST_FORMS, error);
    tzset();
    return parse_in_range(text, &now, true, ms, error);
}
