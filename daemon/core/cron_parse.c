#include "daemon/core/cron.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define BIT(n) (UINT64_C(1) << (n))

enum { MINUTE, HOUR, DAY, MONTH, WEEKDAY, FIELD_COUNT };

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL};
static const char *const weekday_names[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                            "thursday", "friday", "saturday", NULL};

static const struct unit {
    const char *title;
    int least, most;
    int most_drawn;           /* by a `~` with no end: every month has it, and Sunday counts once */
    const char *const *names; /* from `least` on */
    const char *allowed;
} units[FIELD_COUNT] = {
    {"minute", 0, 59, 59, NULL, "0 to 59"},
    {"hour", 0, 23, 23, NULL, "0 to 23"},
    {"day of month", 1, 31, 28, NULL, "1 to 31"},
    {"month", 1, 12, 12, month_names, "1 to 12, or jan to dec"},
    {"day of week", 0, 7, 6, weekday_names, "0 to 7, or sun to sat"},
};

/* One field, as it is being read. */
struct reader {
    const struct unit *unit;
    const char *start, *at, *end;
    struct cron_fault *fault;
    uint64_t *seed;
};

/* SplitMix64. Stored schedules depend on its values. */
uint64_t cron_draw(uint64_t *seed, uint64_t bound)
{
    uint64_t mixed = *seed += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (mixed ^ mixed >> 31) % bound;
}

__attribute__((format(printf, 2, 3))) static bool refuse(struct cron_fault *fault,
                                                         const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(fault->message, sizeof(fault->message), format, args);
    va_end(args);
    return false;
}

static bool refuse_field(const struct reader *reader, const char *why, const char *more)
{
    const int length = reader->end - reader->start < 40 ? (int)(reader->end - reader->start) : 40;
    return refuse(reader->fault, "%s \"%.*s\": %s%s", reader->unit->title, length, reader->start,
                  why, more);
}

static bool take(struct reader *reader, char wanted)
{
    const bool found = *reader->at == wanted;
    reader->at += found;
    return found;
}

/* -1 if there is none. */
static int read_number(struct reader *reader)
{
    int number = isdigit((unsigned char)*reader->at) ? 0 : -1;
    for (; isdigit((unsigned char)*reader->at); reader->at++)
        number = number < 1000 ? number * 10 + (*reader->at - '0') : number;
    return number;
}

static int read_name(struct reader *reader)
{
    const char *const word = reader->at, *const *names = reader->unit->names;
    while (isalpha((unsigned char)*reader->at))
        reader->at++;
    const size_t length = (size_t)(reader->at - word);
    for (int i = 0; length >= 3 && names && names[i]; i++)
        if (strncasecmp(names[i], word, length) == 0)
            return reader->unit->least + i;
    return -1;
}

static bool read_value(struct reader *reader, int *value)
{
    *value = isalpha((unsigned char)*reader->at) ? read_name(reader) : read_number(reader);
    return (*value >= reader->unit->least && *value <= reader->unit->most) ||
           refuse_field(reader, "use ", reader->unit->allowed);
}

/* After the - or the ~. */
static bool read_end(struct reader *reader, int first, int *last)
{
    if (!read_value(reader, last))
        return false;
    if (reader->unit == &units[WEEKDAY] && first > 0 && *last == 0) /* fri-sun */
        *last = 7;
    return first <= *last ||
           refuse_field(reader, "a range cannot run backwards; split it in two with a comma", "");
}

/* With a ~, *drawn is set, and either end may be left out. */
static bool read_range(struct reader *reader, int *first, int *last, bool *drawn)
{
    if (*reader->at != '~' && !read_value(reader, first))
        return false;
    *drawn = take(reader, '~');
    if (*drawn ? isalnum((unsigned char)*reader->at) : take(reader, '-'))
        return read_end(reader, *first, last);
    if (*drawn && *first <= reader->unit->most_drawn)
        *last = reader->unit->most_drawn;
    else if (!*drawn && *reader->at != '/') /* 0/5 goes on to the field's end */
        *last = *first;
    return true;
}

static bool read_item(struct reader *reader, uint64_t *set)
{
    int first = reader->unit->least, last = reader->unit->most;
    bool drawn = false;
    if (!take(reader, '*') && !read_range(reader, &first, &last, &drawn))
        return false;
    const int width = last - first + 1;
    const int step = take(reader, '/') ? read_number(reader) : drawn ? width : 1;
    if (step < 1)
        return refuse_field(reader, "a step is a number from 1", "");
    if (step > reader->unit->most + 1)
        return refuse_field(reader, "a step cannot reach past the field's range; ",
                            "for such a period use `every`");
    if (drawn)
        first += (int)cron_draw(reader->seed, (uint64_t)(step < width ? step : width));
    for (int value = first; value <= last; value += step)
        *set |= BIT(value);
    return true;
}

static bool read_field(struct reader *reader, uint64_t *set)
{
    do {
        if (!read_item(reader, set))
            return false;
    } while (take(reader, ','));
    return reader->at == reader->end ||
           refuse_field(reader, "use *, values, ranges and steps, as in 1,3-9/2", "");
}

static const char *expand_nickname(const char *text)
{
    static const char *const nicknames[][2] = {
        {"@yearly", "0 0 1 1 *"},  {"@annually", "0 0 1 1 *"},
        {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
        {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
        {"@hourly", "0 * * * *"},  {"@reboot", ""},
    };
    const size_t length = strcspn(text, BLANKS);
    const bool alone = !text[length + strspn(text + length, BLANKS)];
    for (size_t i = 0; alone && i < sizeof(nicknames) / sizeof(*nicknames); i++)
        if (strlen(nicknames[i][0]) == length && strncasecmp(nicknames[i][0], text, length) == 0)
            return nicknames[i][1];
    return NULL;
}

/* Returns the number of fields, and notes where the first five start. */
static size_t split(const char *text, const char *starts[FIELD_COUNT])
{
    size_t count = 0;
    for (; *text; count++) {
        if (count < FIELD_COUNT)
            starts[count] = text;
        text += strcspn(text, BLANKS);
        text += strspn(text, BLANKS);
    }
    return count;
}

/* Every date falls on every weekday in some year, so only the lengths of months matter. */
static bool has_a_day(const struct cron *cron)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++)
        if ((cron->months & BIT(month)) && (cron->days & (BIT(lengths[month - 1] + 1) - 1)))
            return true;
    return cron->either_day;
}

bool cron_parse(const char *text, uint64_t seed, struct cron *cron, struct cron_fault *fault)
{
    text += strspn(text, BLANKS);
    const char *const fields = *text == '@' ? expand_nickname(text) : text;
    if (!fields)
        return refuse(fault,
                      "\"%.40s\" is not a time; use @hourly, @daily, @weekly, @monthly, "
                      "@yearly, @reboot, or five fields",
                      text);
    if (*text == '@' && !*fields) {
        *cron = (struct cron){.at_reboot = true};
        return true;
    }
    const char *starts[FIELD_COUNT];
    const size_t count = split(fields, starts);
    if (count != FIELD_COUNT)
        return refuse(fault,
                      "expected 5 fields (minute, hour, day of month, month, day of week), not %zu",
                      count);
    uint64_t sets[FIELD_COUNT] = {0};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        struct reader reader = {
            &units[i], starts[i], starts[i], starts[i] + strcspn(starts[i], BLANKS), fault, &seed};
        if (!read_field(&reader, &sets[i]))
            return false;
    }
    const struct cron parsed = {
        .minutes = sets[MINUTE],
        .hours = sets[HOUR],
        .days = sets[DAY],
        .months = sets[MONTH],
        .weekdays = (sets[WEEKDAY] | sets[WEEKDAY] >> 7) & (BIT(7) - 1),
        .either_day = *starts[DAY] != '*' && *starts[WEEKDAY] != '*',
        .any_hour = *starts[HOUR] == '*' || sets[HOUR] == BIT(24) - 1,
    };
    if (!has_a_day(&parsed))
        return refuse(fault, "it can never fire: none of its months has such a day of month");
    *cron = parsed;
    return true;
}
