/* The input is read as a cron expression, whose times must rise and match it, and as a time, which
 * must survive being written back. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/instant.h"
#include "common/units.h"
#include "daemon/core/cron.h"
#include "tests/fuzz/fuzz.h"

#define NOW INT64_C(1806100000000)
#define WEEK (7 * 86400)

/* A zone whose clocks change every week, by half a day. */
static int32_t restless(void *context, int64_t instant)
{
    (void)context;
    return instant / WEEK % 2 ? 8 * 3600 + 1800 : -4 * 3600;
}

static void check_time_of_day(const struct cron *cron, int64_t time)
{
    const int64_t instant = time / 1000;
    if (instant % WEEK == 0) /* it may stand for a time that was skipped */
        return;
    struct tm local;
    gmtime_r(&(time_t){instant + restless(NULL, instant)}, &local);
    const bool day = cron->days >> local.tm_mday & 1, weekday = cron->weekdays >> local.tm_wday & 1;
    assert(local.tm_sec == 0 && cron->minutes >> local.tm_min & 1);
    assert(cron->hours >> local.tm_hour & 1 && cron->months >> (local.tm_mon + 1) & 1);
    assert(cron->either_day ? day || weekday : day && weekday);
}

static void check_cron(const char *text)
{
    struct cron cron;
    struct cron_fault fault = {{0}};
    if (!cron_parse(text, 0, &cron, &fault)) {
        assert(fault.message[0]);
        return;
    }
    int64_t time = NOW;
    for (int i = 0; i < 4 && !cron.at_reboot; i++) {
        const int64_t next = cron_next(&cron, &(struct cron_zone){restless, NULL}, time);
        assert(next > time && (next != CRON_NEVER || cron.any_hour));
        if (next == CRON_NEVER)
            return;
        check_time_of_day(&cron, time = next);
    }
}

static void check_instant(const char *text)
{
    struct error error = {0};
    int64_t local, exact;
    const bool is_local = instant_parse_local(text, NOW, &local, &error);
    assert(is_local || error.message[0]);
    if (instant_parse(text, &exact, &error))
        assert(is_local && exact == local);
    if (instant_parse_past(text, NOW, &exact, &error))
        assert(exact >= 0 && exact <= INSTANT_MAX);
    if (is_local) {
        const bool read = instant_parse(time_format(local).text, &exact, &error);
        assert(read && exact == local);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xcheck(strndup((const char *)data, size));
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    check_cron(text);
    check_instant(text);
    return 0;
}
