#include "daemon/engine/log_removal.h"

#include <stdlib.h>

#include "common/fault.h"
#include "common/log_files.h"
#include "daemon/engine/context.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/task.h"
#include "daemon/store/log_removals.h"

#define LIST_MOST 4096

struct removal_list {
    struct effect effect;
    uv_work_t work;
    STAILQ_ENTRY(removal_list) link;
    size_t count;
    struct log_removal items[LIST_MOST];
};

static struct removal_list *filling;
static int64_t filled_in; /* the commits there had been when that was begun */
static STAILQ_HEAD(, removal_list) ready = STAILQ_HEAD_INITIALIZER(ready);
static size_t lists; /* in all stages */
static bool put_off, removing;

static void remove_files(uv_work_t *work)
{
    const struct removal_list *list = CONTAINER_OF(work, struct removal_list, work);
    for (size_t i = 0; i < list->count; i++)
        for (int64_t attempt = 1; attempt <= list->items[i].attempts; attempt++)
            for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
                log_file_remove((struct log_name){list->items[i].job, attempt, stream});
}

static void on_removed(uv_work_t *work, int status);

/* One list at a time, so that a thread is always free for the flush. */
static void begin_removing(void)
{
    if (removing || put_off || STAILQ_EMPTY(&ready))
        return;
    removing = true;
    uv_queue_work(engine->loop, &STAILQ_FIRST(&ready)->work, remove_files, on_removed);
}

void log_removal_put_off(bool waits)
{
    put_off = waits;
    begin_removing();
}

static void remove_next(UNUSED struct task *task, UNUSED const struct error *failure)
{
    struct removal_list *list = STAILQ_FIRST(&ready);
    STAILQ_REMOVE_HEAD(&ready, link);
    lists--;
    free(list);
    removing = false;
    begin_removing();
}

static bool forget_one(UNUSED struct task *task)
{
    struct removal_list *list = STAILQ_FIRST(&ready);
    if (list->count == 0 || engine->failure)
        return false;
    store_log_removal_remove(engine->store, list->items[--list->count].job);
    return true;
}

/* At exit no task runs any more, and the next daemon finds the files gone. */
static void on_removed(UNUSED uv_work_t *work, UNUSED int status)
{
    static struct task forgetting = {.step = forget_one, .done = remove_next};
    if (engine->phase >= PHASE_STOPPING)
        remove_next(NULL, NULL);
    else
        task_start(&forgetting);
}

static void on_committed(struct effect *effect, const struct error *failure)
{
    struct removal_list *list = CONTAINER_OF(effect, struct removal_list, effect);
    if (filling == list)
        filling = NULL;
    if (failure) {
        lists--;
        free(list);
        return;
    }
    fault_point("before-log-removal");
    STAILQ_INSERT_TAIL(&ready, list, link);
    begin_removing();
}

static void remove_later(struct log_removal removal)
{
    if (!filling || filled_in != store_commits(engine->store) || filling->count == LIST_MOST) {
        filling = xcalloc(1, sizeof(*filling));
        filling->effect = (struct effect){.fire = on_committed, .durable = true};
        filled_in = store_commits(engine->store);
        lists++;
        outbox_add(&filling->effect);
    }
    filling->items[filling->count++] = removal;
}

void log_removal_add(const struct job *job)
{
    const struct attempt *latest = &job->latest;
    const bool known_silent =
        latest->number == 1 && latest->started_at && job_state(job) != STATE_LOST &&
        latest->streams[STREAM_STDOUT].kept + latest->streams[STREAM_STDERR].kept ==
            (int64_t)latest->output.length;
    if (latest->number == 0 || known_silent)
        return;
    const struct log_removal removal = {job->id, latest->number};
    store_log_removal_add(engine->store, removal);
    remove_later(removal);
}

void log_removal_resume(void)
{
    for (struct log_removal removal = {0}; store_log_removal_next(engine->store, &removal);)
        remove_later(removal);
    filling = NULL; /* that list waits for no commit, so nothing may join it */
}

bool log_removal_is_under_way(void)
{
    return lists > 0 && !put_off;
}
