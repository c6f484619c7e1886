/* Each lane has a file. The daemon writes the token there and locks it. The worker that sends the
 * notice inherits the lock, and adds its result. So any later daemon can tell how the try went. */
#include "daemon/backend/local/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/text.h"
#include "daemon/backend/local/codec.h"
#include "daemon/backend/local/spawn.h"
#include "daemon/backend/run_request.h"

#define FOLDER "notices"
#define LANE_PATH FOLDER "/%lld"
#define TOKEN_LINE "%lld\n"

static int create_result(struct delivery delivery)
{
    AUTO_FREE char *path = xasprintf(LANE_PATH, (long long)delivery.lane);

    mkdir(FOLDER, 0700);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && (flock(fd, LOCK_EX | LOCK_NB) < 0 ||
                    dprintf(fd, TOKEN_LINE, (long long)delivery.token) < 0))
        close_pointee(&fd);
    return fd;
}

bool delivery_start(struct delivery delivery, const struct launch *launch, struct error *error)
{
    AUTO_BUFFER struct buffer run = run_request_encode(launch, &(struct run_context){0});
    AUTO_CLOSE int result = create_result(delivery);
    AUTO_CLOSE int request = result < 0 ? -1 : memfd_create("notice", MFD_CLOEXEC);

    if (request < 0 || write(request, run.data, run.length) != (ssize_t)run.length)
        return error_set(error, ERROR_UNAVAILABLE, "cannot write its files: %s", strerror(errno));
    return spawn_notifier(result, request, error);
}

/* The lock is tested before the file is read: only then is that final. */
enum delivery_state delivery_check(struct delivery delivery, struct error *error)
{
    AUTO_FREE char *path = xasprintf(LANE_PATH, (long long)delivery.lane);
    AUTO_FREE char *token = xasprintf(TOKEN_LINE, (long long)delivery.token);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[sizeof error->message] = "";

    if (fd < 0 ? errno != ENOENT : flock(fd, LOCK_SH | LOCK_NB) < 0)
        return DELIVERY_UNDER_WAY;
    const bool ours =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 && text_starts_with(text, token);
    const char *result = ours ? text + strlen(token) : "";

    if (strcmp(result, NOTICE_SENT "\n") == 0)
        return DELIVERY_SENT;
    result = *result ? result : "it was cut short";
    error_set(error, ERROR_UNAVAILABLE, "%.*s", (int)strcspn(result, "\n"), result);
    return DELIVERY_FAILED;
}
