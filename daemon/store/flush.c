#include "daemon/store/flush.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/store/sql.h"

struct flush flush_plan(const struct store *store, size_t flusher)
{
    return (struct flush){.covers = store->commits, .fd = store->log_fds[flusher]};
}

void flush_run(struct flush *flush)
{
    if (!flush->failure && fdatasync(flush->fd) < 0)
        flush->failure = errno;
}

void flush_note(struct store *store, const struct flush *flush)
{
    store->flush_failed |= flush->failure != 0;
    if (!store->flush_failed)
        store->flushed = MAX(store->flushed, flush->covers);
}

int64_t flush_reached(const struct store *store)
{
    return store->flushed;
}
