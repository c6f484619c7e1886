#include "daemon/store/flush.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/store/sql.h"

struct flush flush_plan(const struct store *store, size_t flusher)
{
    struct flush flush = {.covers = store->commits};
    for (enum flushed_file file = 0; file < FLUSHED_FILES; file++)
        flush.fds[file] =
            store->files[file].written_in > store->flushed ? store->files[file].fds[flusher] : -1;
    return flush;
}

void flush_run(struct flush *flush)
{
    for (enum flushed_file file = 0; file < FLUSHED_FILES && !flush->failure; file++)
        if (flush->fds[file] >= 0 && fdatasync(flush->fds[file]) < 0)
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

int64_t flush_wanted(const struct store *store)
{
    return MAX(store->journal.kept_until, store->checkpoint.truncated_in);
}
