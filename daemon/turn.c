#include "daemon/turn.h"

#include "daemon/api/api.h"
#include "daemon/engine/engine.h"

static uv_prepare_t turn;
static uv_idle_t busy; /* keeps the loop from sleeping */

static void on_busy(UNUSED uv_idle_t *idle)
{
}

/* The probe comes after the replies have left: dropping memory would turn them into errors. */
static void commit(bool last)
{
    struct error error;
    if (!engine_commit(last, &error)) {
        if (!engine->failure)
            api_fail_waiting_calls(&error);
        engine_fail(&error);
    }
    if (!last && engine_probe()) {
        api_fail_waiting_calls(engine->failure);
        engine_recover();
    }
}

static void on_turn(UNUSED uv_prepare_t *prepare)
{
    if (engine_begin_turn())
        api_retry_blocked_submits();
    const bool last = engine_end_turn(api_may_exit);
    api_before_commit();
    commit(last);
    api_after_commit();
    if (last)
        uv_stop(engine->loop);
    else if (engine_is_busy())
        uv_idle_start(&busy, on_busy);
    else
        uv_idle_stop(&busy);
}

void turns_start(void)
{
    uv_idle_init(engine->loop, &busy);
    uv_prepare_init(engine->loop, &turn);
    uv_prepare_start(&turn, on_turn);
}
