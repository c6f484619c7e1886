/* The input is what a client sends to the real api, engine and store, which begin empty. After each
 * line the loop turns and the stand-in's jobs move on. An empty line is a hang-up and a new client,
 * and a daemon that exits is followed by another. */
#include <ctype.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/json.h"
#include "daemon/api/api.h"
#include "daemon/api/listener.h"
#include "daemon/engine/callers.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/pools.h"
#include "daemon/turn.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stand_in.h"

#define LAST_TURNS 12

static const char settings[] =
    "daemon: {max_jobs_per_user: 12}\n"
    "pools:\n"
    "  default: {max_size: 2, defaults: {retry_delay: 0}}\n"
    "  a: {core_size: 1, max_size: 2, queue_capacity: 1, keep_alive: 1ms}\n"
    "  b: {max_size: 1, queue_capacity: 1, rejection: block}\n"
    "  c: {max_size: 1, queue: direct, rejection: caller-runs}\n"
    "  d: {max_size: 1, queue_capacity: 1, rejection: discard-oldest}\n";

static char folder[] = "/dev/shm/poold-fuzz-XXXXXX";
static struct paths paths;

struct rig {
    uv_loop_t loop;
    int listener, client;
    struct buffer received;
};

/* These replace libc's, also for SQLite and libuv: flushes would take most of the time. */
int fsync(int fd)
{
    return fcntl(fd, F_GETFD) < 0 ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

static int remove_inner(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

static void remove_folder(void)
{
    rmdir(folder);
}

static void enter_folder(void)
{
    if (!mkdtemp(folder) || chdir(folder) < 0)
        abort();
    atexit(remove_folder);
    paths = (struct paths){.config = xasprintf("%s/poold.yaml", folder),
                           .state_dir = folder,
                           .socket = xasprintf("%s/poold.sock", folder)};
}

static void connect_anew(struct rig *rig)
{
    struct sockaddr_un address;
    struct error error;
    close_pointee(&rig->client);
    buffer_free(&rig->received);
    rig->client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (!paths_socket_address(paths.socket, &address, &error) ||
        connect(rig->client, (const struct sockaddr *)&address, sizeof(address)) < 0)
        abort();
}

static void start_daemon(struct rig *rig)
{
    struct config_report report = {0};
    struct error error;
    uv_loop_init(&rig->loop);
    if (!engine_open(&rig->loop, &paths, config_load(paths.config, true, &report), false, &error))
        abort();
    config_report_free(&report);
    api_open(rig->listener);
    engine_start();
    turns_start();
    connect_anew(rig);
}

static void end_daemon(struct rig *rig)
{
    api_close(true);
    engine_close();
    const int busy = uv_loop_close(&rig->loop);
    assert(!busy);
}

static void check_message(const char *line, size_t length)
{
    json_auto_t *message = json_loadb(line, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    const json_t *error = json_object_get(message, "error");
    assert(json_object_size(message) == 3 && json_object_get(message, "jsonrpc"));
    assert(error || json_is_object(json_object_get(message, "result")) ||
           json_is_object(json_object_get(message, "params")));
    assert(!error || json_string_length(json_object_get(error, "message")) > 0);
}

static void check_replies(struct rig *rig)
{
    struct buffer *in = &rig->received;
    for (ssize_t length; (length = read(rig->client, buffer_reserve(in, BUFSIZ), BUFSIZ)) > 0;)
        buffer_commit(in, (size_t)length);
    for (const char *end; (end = memchr(in->data, '\n', in->length));) {
        check_message(in->data, (size_t)(end - in->data));
        buffer_consume(in, (size_t)(end - in->data) + 1);
    }
}

static void count_job(void *counts, const struct job *job)
{
    ((int64_t *)counts)[job_state(job)]++;
}

/* Memory and the store agree, and each running job has a worker or a caller. */
static void check_counts(void)
{
    int64_t counts[STATE_COUNT] = {0};
    store_jobs_unfinished(engine->store, count_job, counts);
    const int64_t unfinished = counts[STATE_WAITING] + counts[STATE_QUEUED] + counts[STATE_RUNNING];
    assert(job_counts->unfinished == unfinished);
    assert(job_counts->finished == store_job_count(engine->store) - unfinished);
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool) {
        counts[STATE_WAITING] -= pool->core.waiting;
        counts[STATE_QUEUED] -= pool_queued(&pool->core);
        counts[STATE_RUNNING] -= pool->core.running;
    }
    assert(counts[STATE_WAITING] == 0 && counts[STATE_QUEUED] == 0);
    assert((counts[STATE_RUNNING] == 0) == !callers_job_after(0));
}

static void turn(struct rig *rig)
{
    stand_in_tick();
    do
        uv_run(&rig->loop, UV_RUN_NOWAIT);
    while (rig->loop.active_reqs.count > 0);
    assert(!engine->failure);
    assert(job_counts->unfinished <= engine->config->daemon.max_jobs_per_user);
    check_replies(rig);
    if (engine->phase >= PHASE_STOPPING) {
        end_daemon(rig);
        start_daemon(rig);
    }
}

static void write_settings(void)
{
    FILE *file = fopen(paths.config, "we");
    if (!file || fputs(settings, file) < 0 || fclose(file) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!paths.config)
        enter_folder();
    write_settings();
    struct error error;
    struct rig rig = {.listener = listener_open(paths.socket, &error), .client = -1};
    start_daemon(&rig);
    for (size_t length; size > 0; data += length, size -= length) {
        const uint8_t *newline = memchr(data, '\n', size);
        length = newline ? (size_t)(newline - data) + 1 : size;
        if (newline == data)
            connect_anew(&rig);
        else
            send(rig.client, data, length, MSG_NOSIGNAL);
        turn(&rig);
    }
    shutdown(rig.client, SHUT_WR);
    for (int i = 0; i < LAST_TURNS; i++)
        turn(&rig);
    check_counts();
    end_daemon(&rig);
    close(rig.client);
    close(rig.listener);
    buffer_free(&rig.received);
    nftw(folder, remove_inner, 8, FTW_DEPTH | FTW_PHYS);
    return 0;
}

static size_t random_line(const uint8_t *data, size_t size, unsigned *seed)
{
    const uint8_t *newline = memrchr(data, '\n', (size_t)rand_r(seed) % (size + 1));
    return newline ? (size_t)(newline - data) + 1 : 0;
}

/* A change of bytes seldom leaves valid JSON, so inputs also trade whole requests. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *out, size_t most, unsigned seed)
{
    const size_t at = random_line(data, size, &seed), from = random_line(other, other_size, &seed);
    const size_t length = random_line(other + from, other_size - from, &seed);
    if (size + length > most)
        return 0;
    memcpy(mempcpy(mempcpy(out, data, at), other + from, length), data + at, size - at);
    return size + length;
}

/* Half of the changes keep it valid too: one digit, and so most often an id, becomes another. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    for (size_t at = (size_t)rand_r(&seed) % (2 * size + 1); at + 1 < size; at++) {
        if (strchr(":[,", data[at]) && isdigit(data[at + 1])) {
            data[at + 1] = (uint8_t)('1' + rand_r(&seed) % 9);
            return size;
        }
    }
    return LLVMFuzzerMutate(data, size, most);
}
