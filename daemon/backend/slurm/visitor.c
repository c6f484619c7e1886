#include "daemon/backend/slurm/visitor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/backend/channel.h"
#include "daemon/backend/worker_program.h"

#define RESULT_BYTES_MAX (2 * SPOOL_CHUNK_BYTES)

static void on_input(void *owner, struct buffer *inbox, bool ended)
{
    struct visitor *visitor = owner;
    const bool was_asked = visitor->busy;
    struct visit_result result;

    if (!ended && inbox->length < MIN(wire_size(inbox), RESULT_BYTES_MAX))
        return;
    AUTO_BUFFER struct buffer bytes = *inbox;
    *inbox = (struct buffer){0};
    visitor->busy = false;
    if (!was_asked || !wire_decode(&visit_result_format, &bytes, &result)) {
        visitor_close(visitor);
        result = (struct visit_result){.failure = VISIT_FAILED,
                                       .message = "the process that visits the spool has died"};
    }
    if (was_asked)
        visitor->returned(visitor, &result);
}

/* Returns our end of its socket, or -1. */
static int start(const struct buffer *run_as, const char *upload)
{
    AUTO_BUFFER struct buffer words = {0};
    AUTO_CLOSE int input = open(*upload ? upload : "/dev/null", O_RDONLY | O_CLOEXEC);
    int ends[2];
    pid_t pid;

    if (input < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    buffer_append_word(&words, WORKER_VISITS_OPTION);
    errno = worker_program_start(
        run_as, &words, (const int[]){input, -1, -1, [VISITS_FD_SOCKET] = ends[1], -1, -1}, &pid);
    close_pointee(&ends[1]);
    if (errno)
        close_pointee(&ends[0]);
    return ends[0];
}

bool visitor_begin(struct visitor *visitor, uv_loop_t *loop, const struct buffer *run_as,
                   const char *upload, const struct visit *visit)
{
    if (*upload)
        visitor_close(visitor);
    if (!visitor->channel)
        visitor->channel = channel_open(loop, start(run_as, upload), on_input, visitor);
    visitor->busy = visitor->channel != NULL;
    if (visitor->busy)
        channel_send(visitor->channel, wire_encode_new(&visit_format, visit));
    return visitor->busy;
}

void visitor_close(struct visitor *visitor)
{
    if (visitor->channel)
        channel_close(visitor->channel);
    visitor->channel = NULL;
    visitor->busy = false;
}
