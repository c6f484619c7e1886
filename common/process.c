#include "common/process.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/env.h"
#include "common/figures.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { STAT_PARENT = 4, STAT_GROUP, STAT_SESSION, STAT_THREADS = 20, STAT_START = 22 };
enum { STAT_TIMES = 14 }; /* the first of four */

/* A process that we may not inspect is not ours, and counts as gone. */
static int last_error(void)
{
    return errno == ENOENT || errno == EACCES || errno == EPERM ? -ESRCH : -errno;
}

static int read_entry(pid_t pid, const char *name, struct buffer *text)
{
    char folder[32];

    snprintf(folder, sizeof folder, "/proc/%d", pid);
    errno = -figures_read(folder, name, text);
    return errno ? last_error() : 0;
}

int process_read(pid_t pid, struct process *process)
{
    AUTO_BUFFER struct buffer text = {0};
    long long fields[STAT_START + 1];
    int result = read_entry(pid, "stat", &text);

    if (result < 0)
        return result;
    /* The command's name, in brackets, may hold anything. */
    const char *name = strchr(buffer_text(&text), '('),
               *name_end = strrchr(buffer_text(&text), ')');
    if (!name || !name_end || strlen(name_end) < 4)
        return -ESRCH;
    char state = name_end[2];
    const char *next = name_end + 3;
    for (int i = STAT_PARENT; i <= STAT_START; i++) {
        char *end;

        fields[i] = strtoll(next, &end, 10);
        next = end;
    }
    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[STAT_PARENT],
        .group = (pid_t)fields[STAT_GROUP],
        .session = (pid_t)fields[STAT_SESSION],
        .start_ticks = (uint64_t)fields[STAT_START],
        .cpu_ticks = fields[STAT_TIMES] + fields[STAT_TIMES + 1] + fields[STAT_TIMES + 2] +
                     fields[STAT_TIMES + 3],
        .dead = (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1,
        .stopped = state == 'T',
    };
    snprintf(process->name, sizeof process->name, "%.*s", (int)(name_end - name - 1), name + 1);
    return 0;
}

int process_read_env(pid_t pid, struct buffer *env)
{
    return read_entry(pid, "environ", env);
}

uint64_t process_start_ticks(pid_t pid)
{
    struct process process;

    return process_read(pid, &process) == 0 && !process.dead ? process.start_ticks : 0;
}

/* By system call, since glibc has pidfd_open() only from 2.36. */
int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

uint64_t process_ticks_now(void)
{
    uint64_t rate = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * rate + (uint64_t)now.tv_nsec * rate / 1000000000;
}

void process_list_add(struct process_list *list, const struct process *process)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : 16;
        list->items = xreallocarray(list->items, list->capacity, sizeof *list->items);
    }
    list->items[list->count++] = *process;
}

static int add_pid(struct process_list *list, long pid)
{
    struct process process;
    int result = process_read((pid_t)pid, &process);

    if (result == 0)
        process_list_add(list, &process);
    return result == -ESRCH ? 0 : result;
}

/* The next entry whose name is a number; 0 at the end. */
static long next_number(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long number = strtol(entry->d_name, NULL, 10);

        if (number > 0)
            return number;
    }
    return 0;
}

int process_list_matching(struct process_list *list,
                          bool (*matches)(pid_t pid, const void *context), const void *context)
{
    DIR *folder = opendir("/proc");
    int result = 0;

    if (!folder)
        return -errno;
    for (long pid; result == 0 && (pid = next_number(folder));)
        if (matches((pid_t)pid, context))
            result = add_pid(list, pid);
    closedir(folder);
    return result;
}

/* A zombie has no environment. */
static bool has_variables(pid_t pid, const void *context)
{
    const struct buffer *wanted = context;
    AUTO_BUFFER struct buffer env = {0};

    if (pid == getpid() || process_read_env(pid, &env) < 0)
        return false;
    WORDS_FOREACH (variable, wanted)
        if (!buffer_has_word(&env, variable))
            return false;
    return true;
}

int process_list_attempt(struct process_list *list, int64_t job, int64_t attempt,
                         const char *socket)
{
    AUTO_BUFFER struct buffer wanted = {0};

    env_add_number(&wanted, "POOLD_JOB_ID", job);
    env_add_number(&wanted, "POOLD_ATTEMPT", attempt);
    env_add(&wanted, "POOLD_SOCKET", socket);
    return process_list_matching(list, has_variables, &wanted);
}

static bool is_in_session(pid_t pid, const void *session)
{
    return getsid(pid) == *(const pid_t *)session;
}

int process_list_session(struct process_list *list, pid_t session)
{
    return process_list_matching(list, is_in_session, &session);
}

static int add_thread_children(struct process_list *list, pid_t parent, long thread)
{
    AUTO_BUFFER struct buffer text = {0};
    char name[48], *end;

    snprintf(name, sizeof name, "task/%ld/children", thread);
    int result = read_entry(parent, name, &text);
    for (const char *next = buffer_text(&text); result == 0; next = end) {
        long pid = strtol(next, &end, 10);

        if (pid <= 0)
            break;
        result = add_pid(list, pid);
    }
    return result == -ESRCH ? 0 : result;
}

int process_list_children(struct process_list *list, pid_t parent)
{
    char path[48];
    int result = 0;

    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *folder = opendir(path);
    if (!folder)
        return last_error();
    for (long thread; result == 0 && (thread = next_number(folder));)
        result = add_thread_children(list, parent, thread);
    closedir(folder);
    return result;
}

int process_list_descend(struct process_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        int result = list->items[i].dead ? 0 : process_list_children(list, list->items[i].pid);

        if (result < 0 && result != -ESRCH)
            return result;
    }
    return 0;
}

static int compare_groups(const void *left, const void *right)
{
    const struct process *a = left, *b = right;

    return (a->group > b->group) - (a->group < b->group);
}

static bool has_left_group(const struct process *process)
{
    return getpgid(process->pid) != process->group &&
           process_start_ticks(process->pid) == process->start_ticks;
}

bool process_list_signal(struct process_list *list, int number)
{
    pid_t own_group = getpgrp(), self = getpid();
    bool taken = list->count == 0;

    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_groups);
    for (size_t i = 0; i < list->count; i++) {
        const struct process *process = &list->items[i];
        bool sent = true;

        if (process->group == own_group)
            sent = process->pid != self && process_signal(process->pid, number);
        else if (i == 0 || process[-1].group != process->group)
            sent = process_signal_group(process->group, number);
        else
            continue;
        taken |= sent || errno != EPERM;
    }
    for (size_t i = 0; number == SIGKILL && i < list->count; i++)
        if (has_left_group(&list->items[i]))
            taken |= process_signal(list->items[i].pid, number);
    return taken;
}

void process_list_kill_trees(struct process_list *list)
{
    process_list_descend(list);
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].pid != getpid())
            process_signal(list->items[i].pid, SIGKILL);
}

void process_list_free(struct process_list *list)
{
    free(list->items);
    *list = (struct process_list){0};
}

bool process_signal(pid_t pid, int number)
{
    errno = ESRCH;
    return pid > 1 && kill(pid, number) == 0;
}

bool process_signal_group(pid_t group, int number)
{
    errno = ESRCH;
    return group > 1 && kill(-group, number) == 0;
}
