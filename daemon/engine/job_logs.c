#include "daemon/engine/job_logs.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/engine/context.h"

struct job_log job_log_find(const struct job *job, int64_t attempt, enum stream stream)
{
    struct job_log log = {{job->id, attempt, stream}, .in_file = attempt > 0};
    struct attempt past = {0};
    const bool is_latest = attempt == job->latest.number && job->latest.started_at;
    const struct attempt *found = is_latest ? &job->latest : &past;
    if (!is_latest && attempt > 0)
        store_attempt_load(engine->store, job->id, attempt, &past);
    const bool silent = found->streams[stream].kept == 0;
    if (found->output.length || (silent && found->state == STATE_SUCCEEDED))
        log.in_file = false;
    if (found->output.length && !silent)
        buffer_set(&log.stored, found->output.data, found->output.length);
    attempt_clear(&past);
    return log;
}

void job_log_free(struct job_log *log)
{
    buffer_free(&log->stored);
}

int64_t job_log_size(const struct job_log *log)
{
    return log->in_file ? log_file_size(log->name) : (int64_t)log->stored.length;
}

static size_t bytes_from(int64_t offset, int64_t size, size_t most)
{
    return size > offset ? MIN((size_t)(size - offset), most) : 0;
}

int job_log_read(const struct job_log *log, int64_t offset, size_t most, struct buffer *out)
{
    if (!log->in_file) {
        const size_t wanted = bytes_from(offset, job_log_size(log), most);
        if (wanted > 0)
            buffer_append(out, log->stored.data + offset, wanted);
        return 0;
    }
    AUTO_CLOSE int fd = log_file_open_read(log->name);
    if (fd < 0)
        return fd == -ENOENT ? 0 : -fd;
    const size_t wanted = bytes_from(offset, lseek(fd, 0, SEEK_END), most);
    const ssize_t length = pread(fd, buffer_reserve(out, wanted), wanted, offset);
    if (length < 0)
        return errno;
    buffer_commit(out, (size_t)length);
    return 0;
}
