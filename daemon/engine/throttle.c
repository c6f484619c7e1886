#include "daemon/engine/throttle.h"

#include "common/clock.h"
#include "daemon/core/rate.h"
#include "daemon/engine/context.h"
#include "daemon/engine/machine.h"

/* How long a job that has started gets to show in the machine's figures. */
#define SETTLE_MS 250
/* How often a machine that is too busy is looked at, while jobs wait for it. */
#define BUSY_MS 1000

static bool watches_machine(const struct pool_settings *settings)
{
    return settings->start_when.load_below != UNBOUNDED || settings->start_when.memory_free;
}

bool throttle_is_set(const struct pool_settings *settings)
{
    return settings->rate != UNBOUNDED || watches_machine(settings);
}

static enum wait_reason judge(const struct throttle *throttle, const struct pool_settings *settings)
{
    if (throttle->load >= settings->start_when.load_below)
        return WAIT_LOAD;
    return throttle->memory_available < settings->start_when.memory_free ? WAIT_MEMORY_FREE
                                                                         : WAIT_NONE;
}

static int64_t next_look(const struct throttle *throttle, const struct pool_settings *settings)
{
    return throttle->looked_at + (judge(throttle, settings) ? BUSY_MS : SETTLE_MS);
}

static enum wait_reason check_machine(struct throttle *throttle,
                                      const struct pool_settings *settings, int64_t running)
{
    if (!throttle->looked_at || engine_now() >= next_look(throttle, settings)) {
        throttle->load = machine_load();
        throttle->memory_available = machine_memory_available();
        throttle->looked_at = engine_now();
        throttle->running = running;
    }
    const enum wait_reason busy = judge(throttle, settings);
    if (!busy && running <= throttle->running)
        return WAIT_NONE;
    throttle->wake_at = next_look(throttle, settings);
    return busy ? busy : WAIT_SETTLING;
}

enum wait_reason throttle_check(struct throttle *throttle, const struct pool_settings *settings,
                                int64_t running)
{
    const int64_t wait =
        settings->rate == UNBOUNDED
            ? 0
            : rate_wait(settings->rate, throttle->last_start, clock_wall_ms() * 1000);
    if (wait) {
        throttle->wake_at = engine_now() + wait;
        return WAIT_RATE;
    }
    return watches_machine(settings) ? check_machine(throttle, settings, running) : WAIT_NONE;
}

void throttle_load(struct throttle *throttle, const char *pool)
{
    AUTO_FREE char *key = xasprintf("last_start:%s", pool);
    throttle->last_start = store_meta(engine->store, key);
}

void throttle_note_start(struct throttle *throttle, const char *pool, int64_t rate, int64_t at)
{
    if (rate == UNBOUNDED)
        return;
    AUTO_FREE char *key = xasprintf("last_start:%s", pool);
    throttle->last_start = rate_note_start(rate, throttle->last_start, at * 1000);
    store_set_meta(engine->store, key, throttle->last_start);
}
