#include "daemon/engine/high_water.h"

#include <errno.h>

#include "common/log.h"
#include "daemon/engine/context.h"
#include "daemon/store/jobs.h"

/* Names in the `meta` table. */
#define MISSING "missing"
#define IN_DOUBT "in_doubt"

static int file = -1;
static struct mark current;
static struct buffer missing;

static void describe_loss(const struct mark_level *mark, int64_t last_job)
{
    buffer_clear(&missing);
    buffer_printf(&missing, "the database was damaged, and lacks its last %lld commits: ",
                  (long long)(mark->commit - store_commits(engine->store)));
    if (mark->last_job > last_job)
        buffer_printf(&missing, "jobs %lld-%lld are missing, and ", (long long)last_job + 1,
                      (long long)mark->last_job);
    buffer_printf(&missing, "the latest changes to other jobs, pools and schedules may be undone. "
                            "Jobs that seem not to have started are held, since they may have "
                            "run; see `poolctl ls --state waiting`");
}

static void note_loss(const struct mark_level *mark)
{
    const int64_t last_job = store_job_last_id(engine->store);
    describe_loss(mark, last_job);
    store_set_meta_text(engine->store, MISSING, missing.data);
    store_set_meta(engine->store, IN_DOUBT, true);
    if (mark->last_job > last_job)
        store_set_meta(engine->store, "last_id", mark->last_job);
    store_skip_commits(engine->store, mark->commit);
}

void high_water_examine(void)
{
    struct mark mark;
    const bool found = mark_read(&mark);
    store_meta_text(engine->store, MISSING, &missing);
    if (!found && store_commits(engine->store) > 0)
        log_warning(MARK_FILE " is missing or damaged, so if the database had lost its latest "
                              "changes, that would not show");
    if (!found)
        mark = (struct mark){0};
    const struct mark_level due = mark.boot == engine->boot ? mark.committed : mark.flushed;
    if (due.commit > store_commits(engine->store))
        note_loss(&mark.committed);
    current = (struct mark){mark.flushed, due, engine->boot};
    if (missing.length)
        log_error("%s", missing.data);
}

void high_water_open(void)
{
    file = mark_open();
    if (file < 0)
        log_warning("cannot open " MARK_FILE ": %s", strerror(errno));
}

void high_water_close(void)
{
    close_pointee(&file);
    buffer_free(&missing);
}

void high_water_raise(struct mark_level level, bool flushed)
{
    if (flushed)
        current.flushed = level;
    if (level.commit >= current.committed.commit)
        current.committed = level;
    if (file >= 0)
        mark_write(file, &current);
}

const char *high_water_missing(void)
{
    return buffer_text(&missing);
}

void high_water_forget_missing(void)
{
    if (missing.length)
        store_set_meta_text(engine->store, MISSING, NULL);
}

bool high_water_take_doubt(void)
{
    const bool in_doubt = store_meta(engine->store, IN_DOUBT);
    if (in_doubt)
        store_set_meta(engine->store, IN_DOUBT, false);
    return in_doubt;
}
