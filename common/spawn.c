/* The child is made by vfork: it borrows our memory and stack until it execs, so it allocates
 * nothing, and tells us of a failure by writing to `struct child` before it exits. */
#include "common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fault.h"
#include "common/outcome_reason.h"
#include "common/paths.h"
#include "common/text.h"

#define PWD_IS "PWD="
#define KERNEL_SIGSET_BYTES ((NSIG - 1) / 8)

enum step { STEP_NONE, STEP_SETUP, STEP_DIRECTORY, STEP_EXEC, STEP_INTERPRETER };

struct child {
    const struct tree_command *command;
    const struct tree_host *host;
    int fds[3]; /* -1 keeps ours */
    char **argv, **envp;
    char *pwd; /* the variable, for the command's directory */
    pid_t parent;
    volatile enum step failed;
    const char *volatile action; /* for STEP_SETUP */
    volatile int error;
};

int spawn_avoid_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    AUTO_CLOSE int low = fd;
    return fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* By system call, since libc will not touch the two signals that it reserves. */
static void reset_signal_actions(void)
{
    static const struct sigaction default_action;

    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &default_action, NULL, KERNEL_SIGSET_BYTES);
}

/* Returns NULL, or what could not be done. */
static const char *child_set_up(const struct child *child)
{
    const struct tree_host *host = child->host;

    if (setsid() < 0)
        return "start a session";
    for (int fd = 0; fd < 3; fd++)
        if (child->fds[fd] >= 0 && dup2(child->fds[fd], fd) < 0)
            return "connect the standard streams";
    if (child->command->terminal && ioctl(STDOUT_FILENO, TIOCSCTTY, 0) < 0)
        return "give the job its terminal";
    const char *action = host->prepare ? host->prepare(host->context) : NULL;
    if (action)
        return action;
    if (!host->dedicated) {
        reset_signal_actions();
        closefrom(STDERR_FILENO + 1);
    }
    if (child->command->dies_with_parent &&
        (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != child->parent))
        return "tie the job to its caller";
    umask(child->command->umask);
    return NULL;
}

/* Sets PWD to the job's directory. As a shell does, it keeps one that leads there by symlinks. */
static void correct_pwd(const struct child *child)
{
    for (char **variable = child->envp; *variable; variable++)
        if (text_starts_with(*variable, PWD_IS) && strcmp(*variable, child->pwd) != 0 &&
            !paths_same_file(*variable + strlen(PWD_IS), "."))
            *variable = child->pwd;
}

static enum step child_exec(struct child *child)
{
    const struct tree_command *command = child->command;
    const char *program = child->argv[0] ? child->argv[0] : "";
    sigset_t none;

    child->action = child_set_up(child);
    if (child->action)
        return STEP_SETUP;
    if (chdir(command->cwd) < 0 && (!command->cwd_optional || chdir("/") < 0))
        return STEP_DIRECTORY;
    correct_pwd(child);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = child->envp; /* execvp searches the PATH that it finds here */
    execvp(program, child->argv);

    int error = errno;
    bool exists = error == ENOENT && strchr(program, '/') && access(program, F_OK) == 0;
    errno = error;
    return exists ? STEP_INTERPRETER : STEP_EXEC;
}

/* NOLINTBEGIN(*vfork*,*Vfork*): see the head of this file. */
__attribute__((noinline)) static pid_t child_start(struct child *child)
{
    char **own_environment = environ;
    pid_t pid = vfork();

    if (pid == 0) {
        enum step failed = child_exec(child);

        child->error = errno;
        child->failed = failed;
        _exit(127);
    }
    environ = own_environment;
    return pid;
}
/* NOLINTEND(*vfork*,*Vfork*) */

/* None of our signal handlers may run in the child, on our memory. */
static pid_t child_start_masked(struct child *child)
{
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = child_start(child);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static bool has_input_file(const struct tree_command *command)
{
    return command->input_file && *command->input_file;
}

static int open_input(const struct tree_command *command)
{
    const struct buffer *input = command->input;

    if (has_input_file(command))
        return spawn_avoid_stdio(open(command->input_file, O_RDONLY | O_CLOEXEC));
    if (!input || input->length == 0)
        return spawn_avoid_stdio(open("/dev/null", O_RDONLY | O_CLOEXEC));

    int fd = spawn_avoid_stdio(memfd_create("stdin", MFD_CLOEXEC));
    for (size_t done = 0; fd >= 0 && done < input->length;) {
        ssize_t written = pwrite(fd, input->data + done, input->length - done, (off_t)done);

        if (written <= 0)
            close_pointee(&fd);
        else
            done += (size_t)written;
    }
    return fd;
}

static void explain(const struct child *child, struct outcome *outcome)
{
    const char *program = buffer_text(child->command->words), *cause = strerror(child->error);

    if (child->failed == STEP_SETUP) {
        outcome_add_reason(outcome, "cannot %s: %s", child->action, cause);
        return;
    }
    if (child->failed == STEP_DIRECTORY) {
        outcome_add_reason(outcome, "cannot enter the directory %.400s: %s", child->command->cwd,
                           cause);
        return;
    }
    if (child->failed == STEP_INTERPRETER)
        cause = "its interpreter was not found (check its #! line, and for CRLF line ends)";
    else if (child->error == ENOENT && !strchr(program, '/'))
        cause = "not found on the job's PATH";
    outcome->exit_code = child->error == ENOENT ? 127 : 126;
    outcome_add_reason(outcome, "cannot run %.400s: %s", program, cause);
}

pid_t spawn_command(const struct tree_command *command, const struct tree_host *host,
                    const int outputs[STREAM_COUNT], struct outcome *outcome)
{
    bool own_input = !host->dedicated || has_input_file(command) ||
                     (command->input && command->input->length > 0);
    AUTO_CLOSE int input = own_input ? open_input(command) : -1;

    if (own_input && input < 0) {
        outcome_add_reason(outcome, "cannot make the job's stdin: %s", strerror(errno));
        return 0;
    }

    AUTO_FREE char **argv = buffer_vector(command->words);
    AUTO_FREE char **envp = buffer_vector(command->env);
    AUTO_FREE char *pwd = xasprintf(PWD_IS "%s", command->cwd);
    struct child child = {
        .pwd = pwd,
        .command = command,
        .host = host,
        .fds = {input < 0 && command->terminal ? command->terminal : input, outputs[STREAM_STDOUT],
                outputs[STREAM_STDERR]},
        .argv = argv,
        .envp = envp,
        .parent = command->dies_with_parent ? getpid() : 0,
    };
    pid_t pid = -1;

    if (fault_point("fork"))
        errno = EAGAIN;
    else
        pid = host->dedicated ? child_start(&child) : child_start_masked(&child);
    if (pid < 0) {
        outcome_add_reason(outcome, "cannot start a process: %s", strerror(errno));
        return 0;
    }
    if (child.failed == STEP_NONE)
        return pid;
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    explain(&child, outcome);
    return 0;
}

/* A job that runs as another user owns its pipes. */
static bool become_owner(int pipe)
{
    struct stat status;

    return fstat(pipe, &status) == 0 &&
           (status.st_uid == geteuid() ||
            (setgroups(0, NULL) == 0 && setgid(status.st_gid) == 0 && setuid(status.st_uid) == 0));
}

void spawn_discarder(int pipe)
{
    sigset_t none;

    if (fork() != 0)
        return;
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (chdir("/") == 0 && become_owner(pipe) && fcntl(pipe, F_SETFL, 0) == 0 &&
        dup2(pipe, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execvpe("cat", (char *[]){(char[]){"cat"}, NULL}, (char *[]){NULL});
    }
    _exit(127);
}
