#include "daemon/engine/backup.h"

#include <stdlib.h>

#include "daemon/engine/context.h"
#include "daemon/engine/log_removal.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/uploads.h"
#include "daemon/store/checkpoint.h"

static struct {
    struct backup backup;
    struct effect effect;
    uv_work_t work;
    backup_done *done;
    void *context;
    bool whole;
    struct error error;
} current;

bool backup_is_under_way(void)
{
    return current.backup.folder != NULL;
}

static void put_off_others(bool put_off)
{
    checkpoint_put_off(engine->store, put_off);
    log_removal_put_off(put_off);
    uploads_put_off_removal(put_off);
}

static void end(UNUSED uv_work_t *work, UNUSED int status)
{
    put_off_others(false);
    if (current.context)
        current.done(current.context, &current.backup, current.whole ? NULL : &current.error);
    free(current.backup.folder);
    current.backup.folder = NULL;
}

static void copy(UNUSED uv_work_t *work)
{
    current.whole = backup_write(&current.backup, &current.error);
}

/* A call may not be ended from within the outbox, and a failure ends it anyway. */
static void on_committed(UNUSED struct effect *effect, const struct error *failure)
{
    current.backup.cancelled |= failure != NULL;
    uv_queue_work(engine->loop, &current.work, copy, end);
}

bool backup_begin(const char *folder, backup_done *done, void *context, struct error *error)
{
    if (backup_is_under_way())
        return error_set(error, ERROR_REJECTED, "a backup to %s is under way",
                         current.backup.folder);
    if (*folder != '/')
        return error_set(error, ERROR_INVALID, "dir: must be an absolute path");
    current.backup = (struct backup){.folder = xstrdup(folder)};
    current.effect = (struct effect){.fire = on_committed};
    current.done = done;
    current.context = context;
    put_off_others(true);
    outbox_add(&current.effect);
    return true;
}

void backup_abandon(const void *context)
{
    if (current.context != context)
        return;
    current.context = NULL;
    current.backup.cancelled = true;
}
