/* Under `sync: periodic` a power loss can undo acknowledged submits. So that their ids do not
 * return, ids are reserved in flushed blocks, and after a reboot the rest of a block is skipped. */
#include "daemon/engine/job_ids.h"

#include "daemon/engine/context.h"
#include "daemon/engine/outbox.h"
#include "daemon/store/jobs.h"

#define ID_BLOCK 10000

static int64_t last_id, reserved_id;

void job_ids_load(void)
{
    last_id = store_job_last_id(engine->store);
    reserved_id = store_meta(engine->store, "reserved_id");
    if (reserved_id > last_id && store_meta(engine->store, "reserved_in_boot") != engine->boot) {
        last_id = reserved_id;
        store_set_meta(engine->store, "last_id", last_id);
    }
}

int64_t job_ids_last(void)
{
    return last_id;
}

int64_t job_ids_next(void)
{
    if (++last_id > reserved_id && engine->config->daemon.sync == SYNC_PERIODIC) {
        reserved_id = last_id + ID_BLOCK;
        store_set_meta(engine->store, "reserved_id", reserved_id);
        store_set_meta(engine->store, "reserved_in_boot", engine->boot);
        outbox_demand_flush();
    }
    return last_id;
}

void job_ids_release(void)
{
    if (reserved_id)
        store_set_meta(engine->store, "reserved_id", 0);
    reserved_id = 0;
}
