#include "daemon/backend/worker_program.h"

#include <errno.h>
#include <fcntl.h>

#include "common/open_files.h"
#include "common/paths.h"
#include "daemon/backend/subprocess.h"
#include "daemon/worker/messages.h"

/* The child gets the program as the descriptor after those that it keeps. */
#define PROGRAM_IN_CHILD "/proc/self/fd/6"
_Static_assert(WORKER_FD_END == 6, "PROGRAM_IN_CHILD names that descriptor");

/* The only variables that a worker gets. */
static const char *const inherited[] = {
#ifdef POOLD_FAULTS
    "POOLD_FAULT",
    "POOLD_FAULT_ONCE",
#endif
#ifdef __SANITIZE_ADDRESS__
    "ASAN_OPTIONS",
    "UBSAN_OPTIONS",
    "LSAN_OPTIONS",
#endif
    NULL};

static char *path;
static int program = -1;

const char *worker_program_path(void)
{
    return path ? path : (path = paths_sibling(WORKER_PROGRAM));
}

int worker_program_open(void)
{
    return program >= 0 ? program : (program = open(worker_program_path(), O_PATH | O_CLOEXEC));
}

int worker_program_start(const struct buffer *run_as, const struct buffer *arguments,
                         const int fds[WORKER_FD_END], pid_t *pid)
{
    AUTO_BUFFER struct buffer words = {0}, env = {0};
    const bool is_other = run_as && run_as->length;
    int all[WORKER_FD_END + 1] = {[WORKER_FD_END] = worker_program_open()};

    if (program < 0)
        return errno;
    memcpy(all, fds, WORKER_FD_END * sizeof *fds);
    if (is_other)
        buffer_append(&words, run_as->data, run_as->length);
    buffer_append_word(&words, is_other ? PROGRAM_IN_CHILD : WORKER_PROGRAM);
    buffer_append(&words, arguments->data, arguments->length);
    const int result = subprocess_start(
        &(struct subprocess){is_other ? words.data : PROGRAM_IN_CHILD, &words, &env, inherited,
                             is_other ? "/" : NULL, all, COUNT_OF(all)},
        pid);
    if (!is_other && (result == EACCES || result == ENOEXEC))
        close_pointee(&program);
    if (result == 0)
        open_files_lower(*pid);
    return result;
}
