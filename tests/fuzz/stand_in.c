/* How long an attempt lasts, and how it ends, follows from its job's id and its number. */
#include "tests/fuzz/stand_in.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/log_files.h"
#include "daemon/backend/backend.h"
#include "daemon/backend/local/worker_files.h"
#include "daemon/store/backup.h"

enum fate { FATE_SUCCEEDS, FATE_FAILS, FATE_TIMES_OUT, FATE_DIES, FATE_COUNT };

struct executor {
    LIST_ENTRY(executor) link;
    struct executor_setup setup;
    int64_t ticks_left; /* 0 while idle */
    enum fate fate;
    struct outcome outcome;
};

static LIST_HEAD(, executor) executors;

static struct executor *spawn(const struct executor_setup *setup, struct error *error)
{
    if (setup->slot > 8) {
        error_set(error, ERROR_UNAVAILABLE, "no more executors");
        return NULL;
    }
    struct executor *executor = xcalloc(1, sizeof(*executor));
    executor->setup = *setup;
    LIST_INSERT_HEAD(&executors, executor, link);
    return executor;
}

static void begin(struct executor *executor, int64_t job, int64_t attempt)
{
    assert(executor->ticks_left == 0);
    executor->ticks_left = 1 + job % 3 * 4;
    executor->fate = (enum fate)((job + attempt) % FATE_COUNT);
    executor->outcome = (struct outcome){
        .ending = executor->fate == FATE_TIMES_OUT ? ENDING_TIMED_OUT : ENDING_NATURAL,
        .exit_code = executor->fate != FATE_SUCCEEDS,
    };
}

static void run(struct executor *executor, const struct launch *launch)
{
    begin(executor, launch->job, launch->attempt);
    AUTO_CLOSE int fd =
        log_file_open_write((struct log_name){launch->job, launch->attempt, STREAM_STDOUT});
    executor->outcome.streams[STREAM_STDOUT].kept = fd < 0 ? 0 : dprintf(fd, "a\n\n\xff\nb");
}

static void stop(struct executor *executor, enum ending ending)
{
    executor->outcome.ending = (int32_t)ending;
}

static void note_signal(struct executor *executor, int number)
{
    executor->outcome.exit_code = -1;
    executor->outcome.signal = number;
}

static pid_t no_pid(const struct executor *executor)
{
    (void)executor;
    return 0;
}

static void release(struct executor *executor)
{
    LIST_REMOVE(executor, link);
    free(executor);
}

static enum recovery recover(const struct executor_setup *setup, const struct claim *claim,
                             struct executor **executor, struct outcome *outcome)
{
    struct error error;
    if (claim->job % 2 && (*executor = spawn(setup, &error))) {
        begin(*executor, claim->job, claim->attempt + 1);
        return RECOVERY_ALIVE;
    }
    *outcome = (struct outcome){.ending = ENDING_LOST, .exit_code = -1};
    return setup->serial % 2 ? RECOVERY_ENDED : RECOVERY_NOT_STARTED;
}

static void forget(int64_t serial)
{
    (void)serial;
}

static void forget_others(bool (*keep)(int64_t serial))
{
    (void)keep;
}

static bool describe(const struct executor *executor, struct buffer *text)
{
    (void)executor;
    (void)text;
    return true;
}

void stand_in_tick(void)
{
    for (struct executor *executor = LIST_FIRST(&executors), *next; executor; executor = next) {
        next = LIST_NEXT(executor, link);
        if (executor->ticks_left == 0 || --executor->ticks_left > 0)
            continue;
        if (executor->fate == FATE_DIES)
            executor->setup.events->gone(executor->setup.owner, NULL);
        else
            executor->setup.events->ended(executor->setup.owner, &executor->outcome);
    }
}

static bool deliver(UNUSED struct delivery delivery, UNUSED const struct launch *launch,
                    UNUSED struct error *error)
{
    return true;
}

static enum delivery_state check_delivery(struct delivery delivery, struct error *error)
{
    error_set(error, ERROR_UNAVAILABLE, "it failed");
    return delivery.lane % 2 ? DELIVERY_FAILED : DELIVERY_SENT;
}

const struct backend *backend_get(enum backend_kind kind)
{
    static const struct backend backend = {
        .spawn = spawn,
        .run = run,
        .stop = stop,
        .signal = note_signal,
        .pid = no_pid,
        .describe = describe,
        .release = release,
        .recover = recover,
        .forget = forget,
        .forget_others = forget_others,
        .deliver = deliver,
        .check_delivery = check_delivery,
    };
    (void)kind;
    return &backend;
}

/* The board is real. The rest of its file's module is left out, since it signals processes. */
char *worker_files_board_path(int64_t serial)
{
    return xasprintf("%" PRId64 ".board", serial);
}

bool backends_start(uv_loop_t *loop, struct error *error)
{
    (void)loop;
    (void)error;
    return true;
}

void backends_disown(void)
{
}

bool backup_write(struct backup *backup, struct error *error)
{
    return strlen(backup->folder) % 2 == 0 || error_set(error, ERROR_UNAVAILABLE, "no room");
}
