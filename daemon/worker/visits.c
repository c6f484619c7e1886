#include "daemon/worker/visits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/worker/spool_files.h"

#define FENCE "fence"
#define REPORT_BYTES 4096

/* `job` goes before the claim does, or a late worker could claim the folder and run it. What is
 * left goes with the allocation's folder. */
static void remove_attempt(const struct visit *visit)
{
    static const char *const files[] = {"job", "stdin", "orders", "report", "out", "err", "claim"};
    AUTO_FREE char *attempt = xasprintf("%s/%s", visit->folder.data, visit->settled.text);

    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (unlink(spool_path(attempt, files[i])) < 0 && errno != ENOENT)
            return;
    rmdir(attempt);
}

/* Harmless if it has been made. */
static bool make_attempt(const char *attempt)
{
    static const char *const files[] = {"orders", "report", "out", "err"};

    if (mkdir(spool_path(attempt, ""), 0700) < 0 && errno != EEXIST)
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!spool_write(spool_path(attempt, files[i]), O_CREAT, NULL, 0))
            return false;
    return true;
}

static bool copy_upload(const char *attempt)
{
    struct stat status;
    ssize_t sent;

    if (fstat(STDIN_FILENO, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    const int fd = open(spool_path(attempt, "stdin"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    while ((sent = sendfile(fd, STDIN_FILENO, NULL, INT32_MAX)) > 0)
        continue;
    return close(fd) == 0 && sent == 0 && freopen("/dev/null", "r", stdin);
}

static enum visit_failure hand_over(const struct visit *visit, const char *attempt)
{
    if (!make_attempt(attempt) || !copy_upload(attempt) ||
        !spool_write(spool_path(attempt, "job"), O_CREAT, visit->request.data,
                     visit->request.length))
        return spool_is_missing() ? VISIT_MISSING : VISIT_NOT_HANDED;
    return spool_write(spool_path(visit->folder.data, "next"), 0, &visit->name, sizeof visit->name)
               ? VISIT_OK
               : VISIT_FAILED;
}

/* An earlier daemon may have died while it handed the job over, and its visit may still go on. */
static bool prepare_fence(const struct visit *visit, const char *attempt)
{
    struct spool_name next;

    return strcmp(visit->name.text, SPOOL_OWN_FOLDER) == 0 ||
           (spool_read_next(visit->folder.data, &next, NULL) &&
            (strcmp(next.text, visit->name.text) == 0 || make_attempt(attempt)));
}

static bool measure_output(const char *attempt, int64_t sizes[STREAM_COUNT])
{
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        AUTO_CLOSE int fd =
            open(spool_path(attempt, spool_stream_file(stream)), O_RDONLY | O_CLOEXEC);

        if (fd < 0 || (sizes[stream] = lseek(fd, 0, SEEK_END)) < 0)
            return false;
    }
    return true;
}

static bool look(const struct visit *visit, const char *attempt, struct visit_result *result)
{
    struct spool_name holder;

    if ((visit->fence && !prepare_fence(visit, attempt)) ||
        !spool_claim(attempt, visit->fence ? FENCE : NULL, &holder) ||
        (visit->orders.length && !spool_write(spool_path(attempt, "orders"), O_APPEND,
                                              visit->orders.data, visit->orders.length)))
        return false;
    result->claimant = !*holder.text                     ? CLAIMANT_NONE
                       : strcmp(holder.text, FENCE) == 0 ? CLAIMANT_FENCE
                                                         : CLAIMANT_WORKER;
    return spool_read(spool_path(attempt, "report"), 0, REPORT_BYTES, &result->report,
                      &result->touched_at) &&
           measure_output(attempt, result->sizes) &&
           (!visit->chunk.length ||
            spool_read(spool_path(attempt, spool_stream_file(visit->chunk.stream)),
                       visit->chunk.offset, (size_t)visit->chunk.length, &result->chunk, NULL));
}

static void make_visit(const struct visit *visit, struct visit_result *result)
{
    AUTO_FREE char *attempt = strcmp(visit->name.text, SPOOL_OWN_FOLDER) == 0
                                  ? xstrdup(visit->folder.data)
                                  : xasprintf("%s/%s", visit->folder.data, visit->name.text);

    if (*visit->settled.text)
        remove_attempt(visit);
    if (visit->touch)
        spool_touch(spool_path(visit->folder.data, "next"));
    if (visit->request.length)
        result->failure = hand_over(visit, attempt);
    else if (!look(visit, attempt, result))
        result->failure = spool_is_missing() ? VISIT_MISSING : VISIT_FAILED;
    if (result->failure)
        snprintf(result->message, sizeof result->message, "%.300s: %s", spool_last_path(),
                 strerror(errno));
}

static bool receive(struct buffer *bytes, size_t size)
{
    const size_t missing = size - bytes->length;

    if (missing && recv(VISITS_FD_SOCKET, buffer_reserve(bytes, missing), missing, MSG_WAITALL) !=
                       (ssize_t)missing)
        return false;
    buffer_commit(bytes, missing);
    return true;
}

static bool serve_one(void)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct visit visit;
    struct visit_result result = {0};

    if (!receive(&bytes, sizeof visit.header) || !receive(&bytes, wire_size(&bytes)) ||
        !wire_decode(&visit_format, &bytes, &visit) || !visit.folder.length)
        return false;
    make_visit(&visit, &result);
    AUTO_BUFFER struct buffer reply = wire_encode_new(&visit_result_format, &result);
    buffer_free(&result.report);
    buffer_free(&result.chunk);
    return send(VISITS_FD_SOCKET, reply.data, reply.length, MSG_NOSIGNAL) == (ssize_t)reply.length;
}

int visits_serve(void)
{
    prctl(PR_SET_NAME, "poold-spool");
    closefrom(VISITS_FD_END);
    while (serve_one())
        continue;
    return EXIT_SUCCESS;
}
