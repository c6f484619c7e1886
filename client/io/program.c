#include "client/io/program.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/io/report.h"

static int start(const struct buffer *words, int out, const sigset_t *usual, pid_t *pid)
{
    AUTO_FREE char **argv = buffer_vector(words);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const int failure = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

int program_run(const struct buffer *words, int out)
{
    static const int numbers[] = {SIGINT, SIGQUIT};
    struct sigaction before[COUNT_OF(numbers)];
    sigset_t usual;
    sigemptyset(&usual);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        sigaction(numbers[i], &(const struct sigaction){.sa_handler = SIG_IGN}, &before[i]);
        sigaddset(&usual, numbers[i]);
    }
    pid_t pid = 0;
    int status = 0;
    const int failure = start(words, out, &usual, &pid);
    if (failure)
        report_die(EX_OSERR, "cannot run %s: %s", buffer_text(words), strerror(failure));
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &before[i], NULL);
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
