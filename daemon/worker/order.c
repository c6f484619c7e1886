#include "daemon/worker/order.h"

#include "common/env.h"

bool order_read(struct order *order, const struct link_header *header, const struct buffer *body)
{
    size_t at = sizeof order->run;

    if (body->length < at)
        return false;
    order->job = header->job;
    order->attempt = header->attempt;
    memcpy(&order->run, body->data, at);
    for (int i = 0; i < LINK_TEXT_COUNT; i++) {
        size_t length = order->run.lengths[i];

        if (length >= body->length - at || body->data[at + length] != '\0')
            return false;
        order->texts[i] = (struct buffer){.data = body->data + at, .length = length};
        at += length + 1;
    }
    return at == body->length && order->run.settings.limit_count <= LINK_LIMITS_MAX;
}

static void add_identity(const struct order *order, struct buffer *env)
{
    env_add_identity(env, order->job, order->attempt, buffer_text(&order->texts[LINK_POOL]),
                     order->run.slot, buffer_text(&order->texts[LINK_SOCKET]));
}

void order_job_env(const struct order *order, struct buffer *env)
{
    AUTO_BUFFER struct buffer own = {0};
    const struct buffer *layers[] = {&order->texts[LINK_BASE_ENV], &order->texts[LINK_JOB_ENV],
                                     &order->texts[LINK_POOL_ENV], &own};

    add_identity(order, &own);
    env_merge(env, layers, COUNT_OF(layers));
}

static const char *state_of(const struct outcome *result)
{
    switch (result->ending) {
    case ENDING_TIMED_OUT:
        return "timed-out";
    case ENDING_CANCELLED:
        return "cancelled";
    case ENDING_INTERRUPTED:
        return "interrupted";
    default:
        return result->exit_code == 0 ? "succeeded" : "failed";
    }
}

/* The exit code is as a shell gives it, and empty if there was no process. */
static void add_result(const struct outcome *result, struct buffer *env)
{
    int code = result->signal ? 128 + result->signal : result->exit_code;

    env_add(env, "POOLD_STATE", state_of(result));
    if (code >= 0)
        env_add_number(env, "POOLD_EXIT_CODE", code);
    else
        env_add(env, "POOLD_EXIT_CODE", "");
}

void order_hook_env(const struct order *order, const struct outcome *result, struct buffer *env)
{
    AUTO_BUFFER struct buffer own = {0};
    const struct buffer *layers[] = {&order->texts[LINK_LOGIN_ENV], &order->texts[LINK_POOL_ENV],
                                     &own};

    add_identity(order, &own);
    if (result)
        add_result(result, &own);
    env_merge(env, layers, COUNT_OF(layers));
}
