/* glibc knows one zone at a time, named by $TZ, and reads a file at each switch. So we switch to a
 * zone once, cache its UTC offsets for a span of some weeks, and switch back to the daemon's own.
 *
 * setenv() could free the environment under another thread's getenv(). Instead `environ` points for
 * that moment to a copy with $TZ in front, and neither that nor a zone is ever freed. */
#include "daemon/config/zone.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

#include "common/buffer.h"

#define DATABASE "/usr/share/zoneinfo"
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+-/"
#define SETTING "TZ=:"
#define SPAN_BITS 22 /* 48 days: short, since a forecast may need one for each of its times */
#define SPANS 64
#define SAMPLE (INT64_C(1) << 17) /* a day and a half: no zone changes twice within it */
#define PERIODS 6

struct span {
    int64_t number;
    size_t count; /* 0 if it is not filled in */
    struct {
        int64_t from;
        int32_t offset;
    } periods[PERIODS];
};

struct zone {
    SLIST_ENTRY(zone) link;
    char *setting; /* SETTING and the name */
    struct span spans[SPANS];
};

static SLIST_HEAD(, zone) zones;

static const char *name_of(const struct zone *zone)
{
    return zone->setting + strlen(SETTING);
}

static char **environment_with(char *setting)
{
    static char **copy;
    if (!copy) {
        size_t count = 0;
        while (environ[count])
            count++;
        copy = xcalloc(count + 2, sizeof(*copy));
        memcpy(copy + 1, environ, count * sizeof(*copy));
    }
    copy[0] = setting;
    return copy;
}

static int32_t offset_by_libc(UNUSED void *context, int64_t instant)
{
    struct tm local = {0};
    localtime_r(&(time_t){instant}, &local);
    return (int32_t)local.tm_gmtoff;
}

static void add_period(struct span *span, int64_t from)
{
    span->periods[span->count].from = from;
    span->periods[span->count++].offset = offset_by_libc(NULL, from);
}

static void fill(const struct zone *zone, struct span *span, int64_t number)
{
    char **const own = environ;
    if (*name_of(zone))
        environ = environment_with(zone->setting);
    tzset();
    const struct cron_zone libc = {offset_by_libc, NULL};
    const int64_t length = INT64_C(1) << SPAN_BITS, start = number * length;
    *span = (struct span){.number = number};
    add_period(span, start);
    for (int64_t at = start; at < start + length && span->count < PERIODS; at += SAMPLE)
        if (offset_by_libc(NULL, at + SAMPLE) != span->periods[span->count - 1].offset)
            add_period(span, cron_zone_change(&libc, at, at + SAMPLE));
    environ = own;
    tzset();
}

static int32_t offset_of(void *context, int64_t instant)
{
    struct zone *zone = context;
    const int64_t number = instant >> SPAN_BITS;
    struct span *span = &zone->spans[number & (SPANS - 1)];
    if (!span->count || span->number != number)
        fill(zone, span, number);
    size_t i = span->count - 1;
    while (span->periods[i].from > instant)
        i--;
    return span->periods[i].offset;
}

static bool is_in_database(const char *name)
{
    /* The zones under right/ count leap seconds, which the system's clock does not. */
    if (name[strspn(name, NAME_BYTES)] || *name == '/' || strstr(name, "//") ||
        strncmp(name, "right/", strlen("right/")) == 0)
        return false;
    const char *folder = getenv("TZDIR");
    AUTO_FREE char *path = xasprintf("%s/%s", folder && *folder ? folder : DATABASE, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char magic[4];
    return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
           memcmp(magic, "TZif", sizeof(magic)) == 0;
}

bool zone_find(const char *name, struct cron_zone *zone, struct error *error)
{
    struct zone *known;
    SLIST_FOREACH (known, &zones, link)
        if (strcmp(name_of(known), name) == 0)
            break;
    if (!known) {
        if (*name && !is_in_database(name))
            return error_set(error, ERROR_INVALID,
                             "\"%.80s\" is not in the system's time zone database (tzdata); use a "
                             "name such as Europe/Berlin or UTC",
                             name);
        known = xcalloc(1, sizeof(*known));
        known->setting = xasprintf(SETTING "%s", name);
        SLIST_INSERT_HEAD(&zones, known, link);
    }
    *zone = (struct cron_zone){offset_of, known};
    return true;
}

void zones_refresh(void)
{
    struct zone *zone;
    SLIST_FOREACH (zone, &zones, link)
        memset(zone->spans, 0, sizeof(zone->spans));
}
