/* We start poold and try the socket until it answers. The state folder's lock settles a race
 * between clients: the losers' daemons exit with EX_UNAVAILABLE, and their clients keep trying. The
 * lock may also belong to a daemon on its way out, so a loser starts another now and then. Any
 * other exit is final, and what the daemon logged is shown. */
#include "client/rpc/autostart.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/io/report.h"
#include "common/clock.h"
#include "common/text.h"

enum {
    POLL_MS = 4,
    RESPAWN_MS = 1000,
    LOCKED_OUT_MS = 10000,
    START_MS = 60000,
    LOSER_EXIT_MS = 2000,
    LOG_LINES = 200,
};

struct start {
    struct conn *conn;
    char *log_path;
    int log;
    off_t log_offset; /* where the latest daemon's lines begin */
    pid_t child;      /* 0 once it has exited */
    int64_t spawned_at;
};

bool autostart_systemd_runs(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

bool autostart_is_allowed(struct conn *conn)
{
    const char *setting = getenv("POOLD_AUTOSTART");
    if (conn->never_autostart || conn_paths(conn)->socket_named ||
        (setting && strcmp(setting, "0") == 0))
        return false;
    return geteuid() != 0 || !autostart_systemd_runs();
}

static bool is_passed_on(const char *entry)
{
    static const char *const starts[] = {
        "HOME=",         "PATH=",          "TZ=",
        "XDG_",          "SLURM_CONF=",    "CUDA_VISIBLE_DEVICES=",
        "ASAN_OPTIONS=", "UBSAN_OPTIONS=", "LSAN_OPTIONS=",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(entry, starts[i]))
            return true;
    return false;
}

static int spawn_detached(char *const *argv, int log, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&actions, "/");

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    AUTO_BUFFER struct buffer kept = {0};
    for (char **entry = environ; *entry; entry++)
        if (is_passed_on(*entry))
            buffer_append_word(&kept, *entry);
    AUTO_FREE char **environment = buffer_vector(&kept);
    int failure = posix_spawn(child, argv[0], &actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void add_flag(struct buffer *words, const char *flag, const char *value)
{
    buffer_append_word(words, flag);
    buffer_append_word(words, value);
}

static void spawn_daemon(struct start *start)
{
    const struct paths *paths = conn_paths(start->conn);
    AUTO_FREE char *program = paths_sibling("poold");
    AUTO_BUFFER struct buffer words = {0};
    buffer_append_word(&words, program);
    /* Naming the usual state folder would move the system's socket into it. */
    const char *inherited = getenv("POOLD_STATE_DIR");
    if (start->conn->options.state_dir || (inherited && *inherited))
        add_flag(&words, "--state-dir", paths->state_dir);
    if (paths->socket_named)
        add_flag(&words, "--socket", paths->socket);
    if (paths->config_named)
        add_flag(&words, "--config", paths->config);
    AUTO_FREE char **argv = buffer_vector(&words);
    start->log_offset = lseek(start->log, 0, SEEK_END);
    start->spawned_at = clock_monotonic_ms();
    int failure = spawn_detached(argv, start->log, &start->child);
    if (failure)
        report_die(EX_UNAVAILABLE, "cannot start %s: %s", program, strerror(failure));
}

/* Quotes the lines that the new daemon logged and that hold `mark`, from there on. */
static void show_log(const struct start *start, const char *mark)
{
    FILE *log = fopen(start->log_path, "re");
    if (!log)
        return;
    fseeko(log, start->log_offset, SEEK_SET);
    char line[2048];
    for (int i = 0; i < LOG_LINES && fgets(line, sizeof line, log); i++) {
        line[strcspn(line, "\n")] = '\0';
        const char *marked = strstr(line, mark);
        if (marked)
            report_quote(marked);
    }
    fclose(log);
}

static noreturn void die_showing_log(const struct start *start, int code)
{
    show_log(start, "");
    report_die(code, "the daemon did not start; its log is %s", start->log_path);
}

/* The child's exit code if it has just ended, or -1. */
static int reap(struct start *start)
{
    int status = 0;
    if (!start->child || waitpid(start->child, &status, WNOHANG) == 0)
        return -1;
    start->child = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EX_SOFTWARE;
}

static void connect_when_ready(struct start *start)
{
    int64_t began = clock_monotonic_ms();
    while (conn_connect(start->conn) != 0) {
        int code = reap(start);
        if (code >= 0 && code != EX_UNAVAILABLE)
            die_showing_log(start, code == EX_CONFIG ? EX_CONFIG : EX_UNAVAILABLE);
        int64_t now = clock_monotonic_ms();
        if (now - began > (start->child ? START_MS : LOCKED_OUT_MS))
            die_showing_log(start, EX_UNAVAILABLE);
        if (!start->child && now - start->spawned_at > RESPAWN_MS)
            spawn_daemon(start);
        poll(NULL, 0, POLL_MS);
    }
}

/* A loser that outlived us could become the daemon after the winner was stopped. */
static void wait_for_loser(struct start *start)
{
    int64_t until = clock_monotonic_ms() + LOSER_EXIT_MS;
    while (start->child && reap(start) < 0 && clock_monotonic_ms() < until)
        poll(NULL, 0, POLL_MS);
}

void autostart_daemon(struct conn *conn)
{
    const char *folder = conn_paths(conn)->state_dir;
    int failure = paths_make_folder(folder, 0700);
    if (failure)
        report_die(EX_UNAVAILABLE, "cannot make the state folder %s: %s", folder,
                   strerror(-failure));
    AUTO_FREE char *log_path = xasprintf("%s/poold.log", folder);
    AUTO_CLOSE int log =
        open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (log < 0)
        report_die(EX_UNAVAILABLE, "cannot open %s: %s", log_path, strerror(errno));

    signal(SIGCHLD, SIG_DFL); /* If our caller ignores it, there would be no status to read. */
    struct start start = {.conn = conn, .log_path = log_path, .log = log};
    spawn_daemon(&start);
    connect_when_ready(&start);
    if (!start.child || conn_peer(conn) != start.child) {
        wait_for_loser(&start);
        return;
    }
    show_log(&start, "warning: ");
    report_note("started the daemon (pid %d); its log is %s", start.child, log_path);
}
