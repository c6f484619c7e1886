/* The parts of a written time, before the calendar and the zone are applied. For instant.c. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct instant_syntax {
    enum { DAY_NONE, DAY_TODAY, DAY_TOMORROW, DAY_YESTERDAY, DAY_OF_WEEK, DAY_DATE } day;
    int weekday;                   /* from Sunday, as 0 */
    bool next;                     /* so it is not today */
    int year, month, day_of_month; /* a year of -1 was left out */
    bool has_clock;
    int hour, minute, second, ms;
    bool has_offset;
    int offset;    /* seconds east */
    bool past;     /* the reader's: what is left out is filled in backwards */
    int64_t later; /* milliseconds to add */
};

/* A day, a time of day or both, in either order; or `now`; then perhaps `+ DURATION`. Or `in
 * DURATION`. The numbers are not checked. */
bool instant_syntax_read(const char *text, struct instant_syntax *syntax);
/* What follows the @ of epoch seconds. */
bool instant_syntax_read_epoch(const char *text, int64_t *ms);
