#include "daemon/config/timing.h"

#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/figures.h"
#include "common/hash.h"
#include "common/pool_fields.h"
#include "daemon/config/zone.h"

static size_t blame(struct timing_fault *fault, enum schedule_field culprit, const char *why)
{
    fault->culprit = culprit;
    error_set(&fault->error, ERROR_INVALID, "%s: %s", schedule_fields.fields[culprit].name, why);
    return 1;
}

/* Containers often have no id, or an empty one. */
static uint64_t seed_of(int64_t uid, const char *name)
{
    static struct buffer machine;
    if (!machine.length &&
        (figures_read("/etc", "machine-id", &machine) < 0 || machine.length < 32)) {
        char host[HOST_NAME_MAX + 1] = "";
        gethostname(host, sizeof host - 1);
        buffer_printf(&machine, "%s\n", host);
    }
    AUTO_FREE char *identity = xasprintf("%s%lld/%s", machine.data, (long long)uid, name);
    return hash_bytes(identity, strlen(identity));
}

static size_t read_cron(const struct schedule_spec *spec, uint64_t seed,
                        struct schedule_rules *rules, struct timing_fault *faults)
{
    size_t count = 0;
    struct cron_fault fault;
    struct error error;
    if (!cron_parse(buffer_text(&spec->cron), seed, &rules->cron, &fault))
        count += blame(&faults[count], SCHEDULE_CRON, fault.message);
    rules->timing = rules->cron.at_reboot ? TIMING_REBOOT : TIMING_CRON;
    if (!zone_find(buffer_text(&spec->timezone), &rules->zone, &error))
        count += blame(&faults[count], SCHEDULE_TIMEZONE, error.message);
    if (spec->initial_delay)
        count +=
            blame(&faults[count], SCHEDULE_INITIAL_DELAY, "goes only with every or fixed_delay");
    return count;
}

size_t timing_read(const struct schedule_spec *spec, int64_t uid, const char *name,
                   struct schedule_rules *rules, struct timing_fault faults[TIMING_FAULTS_MAX])
{
    static const enum missed missed[] = {
        [MAKE_UP_ONCE] = MISSED_ONCE, [MAKE_UP_ALL] = MISSED_ALL, [MAKE_UP_NONE] = MISSED_SKIP};
    const bool every = field_given(spec, SCHEDULE_EVERY), cron = field_given(spec, SCHEDULE_CRON);
    const int timings = every + cron + field_given(spec, SCHEDULE_FIXED_DELAY);
    uint64_t seed = seed_of(uid, name);
    /* Whole seconds, unless the jitter is only a few. */
    const int64_t grain = spec->jitter >= 10000 ? 1000 : 1;
    *rules = (struct schedule_rules){
        .offset = grain * (int64_t)cron_draw(&seed, (uint64_t)MAX(spec->jitter / grain, 1)),
        .timing = every ? TIMING_EVERY : TIMING_FIXED_DELAY,
        .period = every ? spec->every : spec->fixed_delay,
        .initial_delay = spec->initial_delay,
        .missed = missed[spec->missed],
        .stop_on_failure = spec->on_failure == ON_FAILURE_STOP,
    };
    if (timings == 0) {
        faults->culprit = SCHEDULE_EVERY;
        error_set(&faults->error, ERROR_INVALID, "a schedule needs every, fixed_delay or cron");
        return 1;
    }
    size_t count = 0;
    if (timings > 1)
        count += blame(faults, cron ? SCHEDULE_CRON : SCHEDULE_FIXED_DELAY,
                       "a schedule takes only one of every, fixed_delay and cron");
    if (cron)
        count += read_cron(spec, seed, rules, &faults[count]);
    else if (field_given(spec, SCHEDULE_TIMEZONE))
        count += blame(&faults[count], SCHEDULE_TIMEZONE, "goes only with cron");
    if (field_given(spec, SCHEDULE_USER) && geteuid() != 0)
        count += blame(&faults[count], SCHEDULE_USER, NEEDS_ROOT);
    return count;
}
