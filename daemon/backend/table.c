/* The table of back ends. Tests link a fake in place of this file. */
#include "daemon/backend/backend.h"

extern const struct backend local_backend, slurm_backend;

static const struct backend *const backends[BACKEND_COUNT] = {
    [BACKEND_LOCAL] = &local_backend,
    [BACKEND_SLURM] = &slurm_backend,
};

const struct backend *backend_get(enum backend_kind kind)
{
    return backends[kind];
}

bool backends_start(uv_loop_t *loop, struct error *error)
{
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        if (!backends[i]->init(loop, error))
            return false;
    return true;
}

void backends_disown(void)
{
    for (size_t i = 0; i < BACKEND_COUNT; i++)
        if (backends[i]->disown)
            backends[i]->disown();
}
