/* What /proc says about other processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"

struct process {
    pid_t pid, parent, group, session;
    uint64_t start_ticks; /* since boot; with the pid, it names a process for good */
    int64_t cpu_ticks;    /* its own, and those of the children that it has waited for */
    bool dead;            /* a zombie with no thread left */
    bool stopped;         /* by a signal */
    char name[16];
};

#define AUTO_PROCESSES __attribute__((cleanup(process_list_free)))

/* Zeroed is empty. */
struct process_list {
    struct process *items;
    size_t count, capacity;
};

/* Each int is 0 or a negative errno. Only -ESRCH says that a process is gone. */
int process_read(pid_t pid, struct process *process);
/* The environment that it was started with, as K=V words. */
int process_read_env(pid_t pid, struct buffer *env);
/* 0 if it is gone or a zombie, or if /proc cannot be read. */
uint64_t process_start_ticks(pid_t pid);
/* A descriptor that is readable once the process has ended, or -1 with errno set. */
int process_open(pid_t pid);
/* The time now, on the scale of start_ticks. Safe in a vfork child. */
uint64_t process_ticks_now(void);

/* Appends the processes that `matches` says yes to. */
int process_list_matching(struct process_list *list,
                          bool (*matches)(pid_t pid, const void *context), const void *context);
/* Appends the live processes whose environment says that they belong to this attempt. */
int process_list_attempt(struct process_list *list, int64_t job, int64_t attempt,
                         const char *socket);
/* Appends the members of a session. */
int process_list_session(struct process_list *list, pid_t session);
/* Appends the children of one. */
int process_list_children(struct process_list *list, pid_t parent);
/* Appends the descendants of those listed. Processes that come and go meanwhile may be missed. */
int process_list_descend(struct process_list *list);
void process_list_add(struct process_list *list, const struct process *process);
/* Signals each process once, through its group where that is not the caller's, so that a child
 * forked since the listing is reached too. KILL, which does no harm twice, also follows one that
 * has left its group since. False if every one refused. Reorders the list. */
bool process_list_signal(struct process_list *list, int number);
/* Kills those listed and their descendants one by one, and so no other member of their groups. */
void process_list_kill_trees(struct process_list *list);
void process_list_free(struct process_list *list);

/* kill(2) for one process, or one group. They refuse a number below 2, which would mean many. */
bool process_signal(pid_t pid, int number);
bool process_signal_group(pid_t group, int number);
