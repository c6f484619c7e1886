#include "daemon/backend/backend.h"

#include "daemon/backend/local.h"
#include "daemon/backend/slurm.h"
#include "daemon/backend/slurm_intent.h"

const struct backend *backend_get(enum backend_kind kind)
{
    static const struct backend *const backends[] = {
        [BACKEND_LOCAL] = &local_backend, [BACKEND_SLURM] = &slurm_backend};

    return backends[kind];
}

bool backends_start(uv_loop_t *loop, struct error *error)
{
    slurm_start(loop);
    return local_start(loop, error);
}

void backends_disown(void)
{
    intents_disown();
}
