/* Each take_ function moves past what it has read. After a failure, only take_part() goes back. */
#include "common/instant_syntax.h"

#include <ctype.h>
#include <string.h>

#include "common/units.h"

#define BLANKS " \t\r\n"

static bool take(const char **at, const char *word)
{
    const bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static void take_blanks(const char **at)
{
    *at += strspn(*at, BLANKS);
}

static bool is_end(const char *at)
{
    return !at[strspn(at, BLANKS)];
}

/* The whole word, or at least `fewest` of its letters. */
static bool take_word(const char **at, const char *word, size_t fewest)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    const bool found =
        length >= (fewest ? fewest : strlen(word)) && strncasecmp(word, *at, length) == 0;
    *at += found ? length : 0;
    return found;
}

static bool take_name(const char **at, const char *const *names, int *index)
{
    for (*index = 0; names[*index]; ++*index)
        if (take_word(at, names[*index], 3))
            return true;
    return false;
}

static bool take_digits(const char **at, int fewest, int most, int *number)
{
    int count = 0;
    for (*number = 0; count < most && isdigit((unsigned char)**at); count++)
        *number = *number * 10 + (*(*at)++ - '0');
    return count >= fewest && !isdigit((unsigned char)**at);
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

/* 20:00, 20:00:30.5, 8pm or 8:30 pm. */
static bool take_numeric_clock(const char **at, struct instant_syntax *s)
{
    if (!take_digits(at, 1, 2, &s->hour))
        return false;
    const bool has_minute = take(at, ":");
    if (has_minute &&
        (!take_digits(at, 2, 2, &s->minute) ||
         (take(at, ":") && !(take_digits(at, 2, 2, &s->second) && take_fraction(at, &s->ms)))))
        return false;
    take_blanks(at);
    const bool afternoon = take_word(at, "pm", 0) || take(at, "p.m.");
    if (!afternoon && !take_word(at, "am", 0) && !take(at, "a.m."))
        return has_minute;
    const bool fits = s->hour >= 1 && s->hour <= 12;
    s->hour = s->hour % 12 + (afternoon ? 12 : 0);
    return fits;
}

static bool take_clock(const char **at, struct instant_syntax *s)
{
    if (s->has_clock)
        return false;
    s->has_clock = true;
    const char *start = *at;
    int packed; /* 2000, as at(1) has it */
    if (take_digits(at, 4, 4, &packed)) {
        s->hour = packed / 100;
        s->minute = packed % 100;
        return is_end(*at) || strchr(BLANKS, **at);
    }
    *at = start;
    s->hour = take_word(at, "noon", 0) ? 12 : take_word(at, "teatime", 0) ? 16 : 0;
    return s->hour || take_word(at, "midnight", 0) || take_numeric_clock(at, s);
}

static bool take_offset(const char **at, struct instant_syntax *s)
{
    if (s->day != DAY_DATE || s->year < 0 || !s->has_clock)
        return false;
    s->has_offset = true;
    if (take(at, "Z") || take(at, "UTC"))
        return is_end(*at);
    const int sign = take(at, "-") ? -1 : take(at, "+");
    const char *start = *at;
    int hours, minutes;
    if (take_digits(at, 4, 4, &minutes)) {
        hours = minutes / 100;
        minutes %= 100;
    } else if (*at = start, !take_digits(at, 2, 2, &hours) || !take(at, ":") ||
                                !take_digits(at, 2, 2, &minutes)) {
        return false;
    }
    s->offset = sign * (hours * 60 + minutes) * 60;
    return sign && hours < 24 && minutes < 60 && is_end(*at);
}

static bool take_numeric_date(const char **at, struct instant_syntax *s)
{
    if (s->day != DAY_NONE)
        return false;
    s->day = DAY_DATE;
    return take_digits(at, 4, 4, &s->year) && take(at, "-") && take_digits(at, 1, 2, &s->month) &&
           take(at, "-") && take_digits(at, 1, 2, &s->day_of_month) &&
           (!take(at, "T") || take_clock(at, s));
}

static bool take_month(const char **at, struct instant_syntax *s)
{
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    take_blanks(at);
    const bool found = take_name(at, months, &s->month);
    s->month++;
    return found;
}

static bool take_day_of_month(const char **at, struct instant_syntax *s)
{
    take_blanks(at);
    if (!take_digits(at, 1, 2, &s->day_of_month))
        return false;
    return take(at, "st") || take(at, "nd") || take(at, "rd") || take(at, "th") || **at != ':';
}

/* Jul 31 or 31 July, and perhaps a year. */
static bool take_named_date(const char **at, struct instant_syntax *s)
{
    if (s->day != DAY_NONE)
        return false;
    s->day = DAY_DATE;
    if (isdigit((unsigned char)**at) ? !take_day_of_month(at, s) || !take_month(at, s)
                                     : !take_month(at, s) || !take_day_of_month(at, s))
        return false;
    const char *year = *at + strspn(*at, "," BLANKS);
    /* In `Jul 31 2300` the number is a time of day. */
    if (take_digits(&year, 4, 4, &s->year) && s->year >= 2020 && s->year <= 2099)
        *at = year;
    else
        s->year = -1;
    return true;
}

static bool take_named_day(const char **at, struct instant_syntax *s)
{
    static const char *const weekdays[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                           "thursday", "friday", "saturday", NULL};
    if (s->day != DAY_NONE)
        return false;
    s->day = take_word(at, "today", 0)       ? DAY_TODAY
             : take_word(at, "tomorrow", 0)  ? DAY_TOMORROW
             : take_word(at, "yesterday", 0) ? DAY_YESTERDAY
                                             : DAY_OF_WEEK;
    if (s->day != DAY_OF_WEEK)
        return true;
    s->next = take_word(at, "next", 0);
    take_blanks(at);
    return take_name(at, weekdays, &s->weekday);
}

static bool take_later(const char **at, struct instant_syntax *s)
{
    if (!take(at, "+") && !take_word(at, "in", 0))
        return false;
    take_blanks(at);
    const char *duration = *at;
    *at += strlen(*at);
    /* A bare number would be seconds, or else the hours of an offset. */
    return strpbrk(duration, "smhdwSMHDW") &&
           duration_parse(duration, &s->later, &(struct error){0});
}

static bool take_part(const char **at, struct instant_syntax *s)
{
    static bool (*const parts[])(const char **at, struct instant_syntax *s) = {
        take_offset, take_numeric_date, take_named_date, take_named_day, take_clock, take_later};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *tried = *at;
        struct instant_syntax with = *s;
        if (parts[i](&tried, &with)) {
            *at = tried;
            *s = with;
            return true;
        }
    }
    return false;
}

bool instant_syntax_read(const char *text, struct instant_syntax *syntax)
{
    *syntax = (struct instant_syntax){0};
    if (take_word(&text, "now", 0)) {
        take_blanks(&text);
        return !*text || take_later(&text, syntax);
    }
    do {
        if (take_word(&text, "at", 0) || take_word(&text, "on", 0))
            take_blanks(&text);
        if (!take_part(&text, syntax))
            return false;
        text += strspn(text, "," BLANKS);
    } while (*text);
    return true;
}

bool instant_syntax_read_epoch(const char *text, int64_t *ms)
{
    const size_t count = strspn(text, "0123456789");
    int64_t seconds = 0;
    int fraction = 0;
    if (count == 0 || count > 15)
        return false;
    for (size_t i = 0; i < count; i++)
        seconds = seconds * 10 + (*text++ - '0');
    if (!take_fraction(&text, &fraction))
        return false;
    *ms = seconds * 1000 + fraction;
    return is_end(text);
}
