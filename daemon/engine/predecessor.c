#include "daemon/engine/predecessor.h"

#include <string.h>
#include <sys/stat.h>

#include "common/hash.h"
#include "common/log.h"
#include "common/process.h"
#include "daemon/engine/context.h"
#include "daemon/engine/high_water.h"
#include "daemon/store/backup.h"

static struct predecessor found;

const struct predecessor *const predecessor = &found;

static int64_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (int64_t)status.st_ino : 0;
}

/* A namespace's number is soon used again, so the start of its first process counts too. */
static int64_t identify_pid_namespace(void)
{
    const uint64_t parts[] = {(uint64_t)inode_of("/proc/self/ns/pid"), process_start_ticks(1)};
    return (int64_t)(hash_bytes(parts, sizeof(parts)) >> 1) | 1;
}

/* Returns the old value. Writes only a change, so that a start needs no room on the disk. */
static int64_t exchange(struct store *store, const char *name, int64_t value)
{
    const int64_t old = store_meta(store, name);
    if (old != value)
        store_set_meta(store, name, value);
    return old;
}

/* A folder that was moved or restored is no copy, since its original is gone. */
static bool is_copy(void)
{
    const char *folder = engine->paths->state_dir;
    AUTO_BUFFER struct buffer original = {0};
    store_meta_text(engine->store, "folder", &original);
    if (strcmp(buffer_text(&original), folder) != 0)
        store_set_meta_text(engine->store, "folder", folder);
    const int64_t inode = exchange(engine->store, "folder_inode", inode_of("."));
    if (!inode || inode != inode_of(buffer_text(&original)) ||
        paths_same_file(buffer_text(&original), "."))
        return false;
    log_warning("%s is a copy of %s: jobs that were running are left to the original, but queued "
                "jobs and schedules run here too",
                folder, buffer_text(&original));
    return true;
}

void predecessor_examine(void)
{
    const int64_t ours = identify_pid_namespace();
    const int64_t theirs = exchange(engine->store, "pid_namespace", ours);
    found.other_pids = theirs && theirs != ours;
    found.other_boot |=
        exchange(engine->store, "boot", engine->boot) != engine->boot || found.other_pids;
    found.stopping = exchange(engine->store, "stopping", engine->phase == PHASE_STOPPING);
    found.backed_up_at = exchange(engine->store, META_BACKUP, 0);
    found.original = is_copy() || found.backed_up_at;
    found.forgotten = high_water_take_doubt();
}

void predecessor_forget(void)
{
    found = (struct predecessor){0};
}

void predecessor_start(void)
{
    if (!store_meta(engine->store, "pid_namespace") && !*high_water_missing())
        predecessor_examine();
}

void predecessor_note_stopping(bool stopping)
{
    if (!engine->failure)
        exchange(engine->store, "stopping", stopping);
}
