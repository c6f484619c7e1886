/* poold-worker: runs the attempts that the daemon sends or offers it, one at a time.
 *
 * It inherits its locked record, a listening socket and a connection to the daemon. If the
 * connection ends while it is idle, it exits. If it is busy, it carries on and listens for the next
 * daemon; when none has come by the end, it exits and leaves the result in its record. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sysexits.h>

#include "common/fault.h"
#include "daemon/worker/attempt.h"
#include "daemon/worker/claim.h"
#include "daemon/worker/node.h"
#include "daemon/worker/notifier.h"
#include "daemon/worker/spool.h"
#include "daemon/worker/visits.h"

/* Memory above this is handed back to the kernel as soon as it is freed. */
#define LARGE_BYTES (64 << 10)

static bool started_by_daemon(void)
{
    int listening = 0;
    socklen_t length = sizeof listening;

    return getsockopt(WORKER_FD_LISTENER, SOL_SOCKET, SO_ACCEPTCONN, &listening, &length) == 0 &&
           listening;
}

static void set_up(struct connection *connection)
{
    sigset_t mask;

    /* We are executed through a descriptor, so the kernel named us after its number. */
    prctl(PR_SET_NAME, WORKER_PROGRAM);
    mallopt(M_TOP_PAD, 0);
    mallopt(M_MMAP_THRESHOLD, LARGE_BYTES);
    mallopt(M_TRIM_THRESHOLD, LARGE_BYTES);
    umask(077);
    for (int fd = WORKER_FD_RECORD; fd < WORKER_FD_END; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    closefrom(WORKER_FD_END);
    sigemptyset(&mask);
    sigaddset(&mask, SIGTERM);
    sigaddset(&mask, SIGHUP);
    sigaddset(&mask, SIGINT);
    connection->termination = signalfd(-1, &mask, SFD_CLOEXEC);
    if (connection->termination < 0)
        sigemptyset(&mask);
    /* Blocked, not ignored: a job would inherit that. A log past RLIMIT_FSIZE is then just cut. */
    sigaddset(&mask, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

/* A vfork child's peak memory starts from ours, so the peak is reset too. */
static void shrink(void)
{
    malloc_trim(0);
    AUTO_CLOSE int fd = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        TEMP_FAILURE_RETRY(write(fd, "5", 1));
}

static void report(struct connection *connection, const struct record *record)
{
    if (!connection->known)
        return;
    connection_send(connection, MESSAGE_ENDED, record);
    fault_point("worker-reported");
}

static bool has_succeeded(const struct record *record)
{
    return record->outcome.ending == ENDING_NATURAL && record->outcome.exit_code == 0;
}

/* The daemon reads the results of all but the last from the record. It hears of a failure at once,
 * since a retry may belong at the head of the queue. */
static void run_and_go_on(const struct request *run, struct connection *connection,
                          struct record *record)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct request next;

    claim_prepare(run);
    bool may_go_on = attempt_run(run, connection, record);
    while (may_go_on && has_succeeded(record) && claim_next(&next, &bytes)) {
        next.position = record_next_position(record->position);
        may_go_on = attempt_run(&next, connection, record);
        buffer_free(&next.pool_env);
    }
    report(connection, record);
}

/* A STOP or SIGNAL that is read here has crossed our ENDED, and is dropped. */
static void serve_request(struct connection *connection, struct record *record)
{
    struct buffer bytes;
    struct request request;

    if (!connection_receive(connection, &request, &bytes))
        return;
    if (request.header.type == MESSAGE_RUN && !connection->known) {
        connection_close(connection);
    } else if (request.header.type == MESSAGE_RUN) {
        run_and_go_on(&request, connection, record);
    } else if (request.header.type == MESSAGE_ADOPT &&
               connection_answer_adopt(connection, &request, record)) {
        report(connection, record);
    }
    const bool large = bytes.length > LARGE_BYTES;
    buffer_free(&bytes);
    if (large)
        shrink();
}

static void serve(struct connection *connection, struct record *record)
{
    while (connection->socket >= 0) {
        /* A blocking read would also be woken each time that the daemon reads. */
        struct pollfd fds[] = {{.fd = connection->socket, .events = POLLIN},
                               {.fd = connection->termination, .events = POLLIN}};
        poll(fds, COUNT_OF(fds), -1);
        if (fds[1].revents)
            return;
        serve_request(connection, record);
    }
}

/* The record is final, so it is unlocked first: recovery need not wait for a slow flush. If the
 * daemon has removed it, the result is committed, and needs no flush. */
static void unlock_and_flush(struct connection *connection, const struct record *record)
{
    struct stat status;

    fault_point("worker-exiting");
    flock(WORKER_FD_RECORD, LOCK_UN);
    close_pointee(&connection->listener);
    if (record->stage != RECORD_ENDED ||
        (fstat(WORKER_FD_RECORD, &status) == 0 && status.st_nlink == 0))
        return;
    fdatasync(WORKER_FD_RECORD);
    AUTO_CLOSE int folder = open(RECORD_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        fsync(folder);
}

/* The usual arguments, POOL and SLOT, are only there for ps. */
int main(int argc, char **argv)
{
    struct connection connection = {
        .socket = WORKER_FD_CONNECTION, .listener = WORKER_FD_LISTENER, .known = true};
    struct record record = {.worker = getpid()};

    if (argc == 2 && strcmp(argv[1], WORKER_NOTICE_OPTION) == 0)
        return notifier_run();
    if (argc == 2 && strcmp(argv[1], WORKER_VISITS_OPTION) == 0)
        return visits_serve();
    if (argc == 5 && strcmp(argv[1], WORKER_NODE_OPTION) == 0)
        return node_run(argv + 2);
    if (!started_by_daemon()) {
        fputs("poold-worker: only poold starts this program; use poolctl to run jobs\n", stderr);
        return EX_USAGE;
    }
    set_up(&connection);
    fault_meet_daemon(connection.socket);
    fault_point("worker-born");
    serve(&connection, &record);
    unlock_and_flush(&connection, &record);
    return EXIT_SUCCESS;
}
