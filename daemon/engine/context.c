#include "daemon/engine/context.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/fault.h"
#include "common/hash.h"
#include "common/log_files.h"
#include "daemon/store/checkpoint.h"

#define BOOT_ID "/proc/sys/kernel/random/boot_id"

static struct engine_context context;
static struct config *owned_config;

const struct engine_context *const engine = &context;

static bool identify_boot(struct error *error)
{
    char id[64];
    AUTO_CLOSE int fd = open(BOOT_ID, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? -1 : read(fd, id, sizeof(id));
    if (length < 0)
        return error_set(error, ERROR_UNAVAILABLE, "cannot read " BOOT_ID ": %s", strerror(errno));
    if (fault_point("same-boot"))
        id[0] = '-';
    context.boot = (int64_t)(hash_bytes(id, (size_t)length) >> 1) | 1;
    return true;
}

bool context_open(uv_loop_t *loop, const struct paths *paths, struct config *config,
                  struct error *error)
{
    context = (struct engine_context){.loop = loop, .paths = paths, .started_at = clock_wall_ms()};
    context_set_config(config);
    account_own(&context.account);
    return identify_boot(error) && (context.store = store_open(paths->state_dir, error));
}

void context_close(void)
{
    store_close(context.store);
    context_set_config(NULL);
    account_free(&context.account);
}

void context_set_config(struct config *config)
{
    config_free(owned_config);
    context.config = owned_config = config;
}

void context_set_phase(enum phase phase)
{
    context.phase = phase;
}

void context_set_paused(bool paused)
{
    if (paused != context.paused)
        store_set_meta(context.store, "paused", paused);
    context.paused = paused;
}

void context_load_paused(void)
{
    context.paused = store_meta(context.store, "paused");
}

void context_set_failure(const struct error *cause)
{
    static struct error copy;
    if (cause)
        copy = *cause;
    context.failure = cause ? &copy : NULL;
}

bool engine_writable(struct error *error)
{
    if (context.failure)
        *error = *context.failure;
    return !context.failure;
}

/* The answer is kept while the loop's clock stands, since one request may bring many jobs. */
bool engine_has_disk(struct error *error)
{
    static int64_t checked_at;
    static bool low;
    if (checked_at != engine_now())
        low = state_disk_is_low();
    checked_at = engine_now();
    return !low ||
           error_set(error, ERROR_UNAVAILABLE,
                     "the disk of %s is nearly full; no job is taken until it has more space",
                     context.paths->state_dir);
}

bool engine_defers_changes(void)
{
    return !context.failure && checkpoint_is_under_way(context.store);
}

int64_t engine_now(void)
{
    return (int64_t)uv_now(context.loop);
}

static void do_nothing(UNUSED uv_timer_t *timer)
{
}

void timer_start(uv_timer_t *timer, uv_timer_cb fire, int64_t delay)
{
    if (!timer->loop || uv_is_closing((uv_handle_t *)timer))
        uv_timer_init(context.loop, timer);
    uv_timer_start(timer, fire ? fire : do_nothing, delay > 0 ? (uint64_t)delay : 0, 0);
}

void timer_stop(uv_timer_t *timer)
{
    if (timer->loop)
        uv_timer_stop(timer);
}
