#include "common/units.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BLANKS " \t"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, WEEK = 7 * DAY };

struct unit {
    const char *names[6];
    int64_t scale;
};

static const struct unit duration_units[] = {
    {{"ms", "msec", "millisecond", "milliseconds"}, 1},
    {{"s", "sec", "secs", "second", "seconds"}, SECOND},
    {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
    {{"h", "hr", "hrs", "hour", "hours"}, HOUR},
    {{"d", "day", "days"}, DAY},
    {{"w", "week", "weeks"}, WEEK},
    {{NULL}, 0},
};

static const struct unit size_units[] = {
    {{"B", "", "byte", "bytes"}, 1},
    {{"KiB", "Ki", "K"}, INT64_C(1) << 10},
    {{"MiB", "Mi", "M"}, INT64_C(1) << 20},
    {{"GiB", "Gi", "G"}, INT64_C(1) << 30},
    {{"TiB", "Ti", "T"}, INT64_C(1) << 40},
    {{"PiB", "Pi", "P"}, INT64_C(1) << 50},
    {{"EiB", "Ei"}, INT64_C(1) << 60},
    {{"kB"}, INT64_C(1000)},
    {{"MB"}, INT64_C(1000000)},
    {{"GB"}, INT64_C(1000000000)},
    {{"TB"}, INT64_C(1000000000000)},
    {{"PB"}, INT64_C(1000000000000000)},
    {{NULL}, 0},
};

/* A number and the letters after it. */
struct term {
    int64_t whole; /* stops growing at INT64_MAX */
    double fraction;
    const char *unit;
    size_t unit_length;
};

static bool term_read(const char **cursor, struct term *term)
{
    const char *at = *cursor + strspn(*cursor, BLANKS);
    size_t digits = strspn(at, DIGITS);

    *term = (struct term){.whole = digits > 0 ? strtoll(at, NULL, 10) : 0};
    at += digits;
    if (*at == '.') {
        digits = strspn(++at, DIGITS);
        for (size_t i = digits; i > 0; i--)
            term->fraction = (term->fraction + (at[i - 1] - '0')) / 10;
        at += digits;
    }
    term->unit = at + strspn(at, BLANKS);
    term->unit_length = strspn(term->unit, LETTERS);
    at = term->unit + term->unit_length;
    *cursor = at + strspn(at, BLANKS);
    return digits > 0;
}

/* 0 for a unit that is not among `units`. */
static int64_t term_scale(const struct term *term, const struct unit *units)
{
    for (; units->scale; units++)
        for (const char *const *name = units->names; *name; name++)
            if (strlen(*name) == term->unit_length &&
                strncasecmp(*name, term->unit, term->unit_length) == 0)
                return units->scale;
    return 0;
}

/* False if the total would pass `max`. */
static bool term_add(const struct term *term, int64_t scale, int64_t max, int64_t *total)
{
    if (term->whole > max / scale)
        return false;
    *total += term->whole * scale + units_round(term->fraction * (double)scale);
    return *total <= max;
}

int64_t units_round(double amount)
{
    if (amount > 0 && amount < 1)
        return 1;
    int64_t whole = (int64_t)amount;

    return whole + (amount - (double)whole >= 0.5);
}

bool duration_parse(const char *text, int64_t *ms, struct error *error)
{
    const char *at = text;
    int64_t total = 0;

    do {
        struct term term;
        bool first = at == text;
        int64_t scale = 0;

        if (term_read(&at, &term))
            scale = first && !*at && !term.unit_length ? SECOND : term_scale(&term, duration_units);
        if (scale == 0)
            return error_set(error, ERROR_INVALID,
                             "\"%.80s\" is not a duration; use seconds, or units as in 250ms, 90s, "
                             "1h30m or 2d",
                             text);
        if (term.unit_length == 1 && *term.unit == 'M')
            return error_set(error, ERROR_INVALID,
                             "\"%.80s\" could be minutes or months; use m for minutes, d for days",
                             text);
        if (!term_add(&term, scale, DURATION_MAX, &total))
            return error_set(error, ERROR_INVALID, "\"%.80s\" is too long; the most is %s", text,
                             duration_format(DURATION_MAX).text);
    } while (*at);
    *ms = total;
    return true;
}

bool size_parse(const char *text, int64_t *bytes, struct error *error)
{
    const char *at = text;
    struct term term;
    int64_t total = 0;
    int64_t scale = term_read(&at, &term) && !*at ? term_scale(&term, size_units) : 0;

    if (scale == 0 || (scale == 1 && term.fraction > 0))
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" is not a size; use bytes, or a unit as in 512K, 8GiB or 1GB",
                         text);
    if (!term_add(&term, scale, SIZE_MAX_BYTES, &total))
        return error_set(error, ERROR_INVALID, "\"%.80s\" is too large; the most is %s", text,
                         size_format(SIZE_MAX_BYTES).text);
    *bytes = total;
    return true;
}

bool amount_parse(const char *text, int64_t *thousandths, struct error *error)
{
    const char *at = text;
    struct term term;
    int64_t total = 0;

    if (!term_read(&at, &term) || *at || term.unit_length > 0)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is not a number such as 4 or 0.5", text);
    if (!term_add(&term, AMOUNT_ONE, AMOUNT_MAX, &total))
        return error_set(error, ERROR_INVALID, "\"%.80s\" is too large; the most is %s", text,
                         amount_format(AMOUNT_MAX).text);
    *thousandths = total;
    return true;
}

bool rate_parse(const char *text, int64_t *an_hour, struct error *error)
{
    const char *at = text;
    struct term count, period = {0};
    int64_t total = 0;
    const bool has_slash = term_read(&at, &count) && count.unit_length == 0 && *at == '/';

    if (has_slash) {
        period.unit = at + 1 + strspn(at + 1, BLANKS);
        period.unit_length = strlen(period.unit);
    }
    const int64_t ms = has_slash ? term_scale(&period, duration_units) : 0;
    if (ms < SECOND || ms > HOUR)
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" is not a rate; write it as 10/s, 30/min or 100/h", text);
    const int64_t periods = HOUR / ms;
    if (!term_add(&count, periods, RATE_MAX, &total))
        return error_set(error, ERROR_INVALID, "\"%.80s\" is too fast; the most is %s", text,
                         rate_format(RATE_MAX).text);
    if (count.whole == 0 && count.fraction * (double)periods < 1)
        return error_set(error, ERROR_INVALID, "\"%.80s\" is too slow; the least is 1/h", text);
    *an_hour = total;
    return true;
}

struct short_text amount_format(int64_t thousandths)
{
    struct short_text out;

    snprintf(out.text, sizeof out.text, "%.15g", (double)thousandths / AMOUNT_ONE);
    return out;
}

struct short_text rate_format(int64_t an_hour)
{
    const int64_t periods = an_hour % 3600 == 0 ? 3600 : an_hour % 60 == 0 ? 60 : 1;
    struct short_text out;

    snprintf(out.text, sizeof out.text, "%" PRId64 "/%s", an_hour / periods,
             periods == 3600 ? "s"
             : periods == 60 ? "min"
                             : "h");
    return out;
}

bool signal_parse(const char *text, int *number, struct error *error)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    long numeric = text[strspn(text, DIGITS)] ? 0 : strtol(text, NULL, 10);

    for (int candidate = 1; candidate < NSIG; candidate++) {
        if (candidate == numeric || strcasecmp(name, signal_format(candidate).text + 3) == 0) {
            *number = candidate;
            return true;
        }
    }
    return error_set(error, ERROR_INVALID,
                     "\"%.80s\" is not a signal; use a name such as TERM, or a number from 1 to %d",
                     text, NSIG - 1);
}

static bool cpu_read(const char **cursor, size_t *cpu)
{
    size_t digits = strspn(*cursor += strspn(*cursor, BLANKS), DIGITS);

    *cpu = strtoul(*cursor, NULL, 10);
    *cursor += digits;
    *cursor += strspn(*cursor, BLANKS);
    return digits > 0 && *cpu < CPU_SETSIZE;
}

bool cpus_parse(const char *text, cpu_set_t *cpus, struct error *error)
{
    size_t first, last;

    CPU_ZERO(cpus);
    for (const char *at = text; cpu_read(&at, &first); at++) {
        last = first;
        if (*at == '-') {
            at++;
            if (!cpu_read(&at, &last) || last < first)
                break;
        }
        for (size_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
        if (!*at)
            return true;
        if (*at != ',')
            break;
    }
    return error_set(error, ERROR_INVALID,
                     "\"%.80s\" is not a list of CPUs; use numbers below %d, as in 0-3,8", text,
                     CPU_SETSIZE);
}

struct short_text duration_format(int64_t ms)
{
    static const struct {
        int64_t scale;
        char letter;
    } parts[] = {{DAY, 'd'}, {HOUR, 'h'}, {MINUTE, 'm'}};
    struct short_text out = {"none"};
    char *at = out.text, *end = out.text + sizeof out.text;

    if (ms == UNBOUNDED)
        return out;
    if (ms != 0 && ms < SECOND) {
        snprintf(out.text, sizeof out.text, "%" PRId64 "ms", ms);
        return out;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (ms >= parts[i].scale)
            at += snprintf(at, (size_t)(end - at), "%" PRId64 "%c", ms / parts[i].scale,
                           parts[i].letter);
        ms %= parts[i].scale;
    }
    if (ms > 0 || at == out.text)
        snprintf(at, (size_t)(end - at), "%gs", (double)ms / SECOND);
    return out;
}

struct short_text size_format(int64_t bytes)
{
    struct short_text out = {"unbounded"};
    const struct unit *unit = size_units;

    if (bytes == UNBOUNDED)
        return out;
    while (unit[1].scale > unit->scale && bytes >= unit[1].scale)
        unit++;
    double amount = (double)bytes / (double)unit->scale;
    int decimals = (int64_t)(amount * 10 + 0.5) % 10 != 0 && unit->scale > 1;

    snprintf(out.text, sizeof out.text, "%.*f%s", decimals, amount, unit->names[0]);
    return out;
}

struct short_text time_format(int64_t epoch_ms)
{
    struct short_text out;
    int ms = (int)((epoch_ms % SECOND + SECOND) % SECOND);
    time_t seconds = (time_t)((epoch_ms - ms) / SECOND);
    struct tm utc = {0};

    gmtime_r(&seconds, &utc);
    snprintf(out.text, sizeof out.text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900,
             utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, ms);
    return out;
}

struct short_text signal_format(int number)
{
    struct short_text out;
    const char *name = sigabbrev_np(number);

    if (name)
        snprintf(out.text, sizeof out.text, "SIG%s", name);
    else if (number == SIGRTMIN)
        snprintf(out.text, sizeof out.text, "SIGRTMIN");
    else if (number > SIGRTMIN && number <= SIGRTMAX)
        snprintf(out.text, sizeof out.text, "SIGRTMIN+%d", number - SIGRTMIN);
    else
        snprintf(out.text, sizeof out.text, "SIG%d", number);
    return out;
}
