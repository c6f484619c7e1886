/* A command is described once; parsing and help both read the description.
 *
 * To add one, define `const struct command command_NAME` in commands/ and add it to COMMANDS. */
#pragma once

#include "client/link/link.h"
#include "common/field.h"

#define COMMAND_GROUPS 4
#define ANY_NUMBER SIZE_MAX

/* Each field of the table is a flag: worker.io_class is --worker-io-class. */
struct option_group {
    const char *title; /* in help; NULL continues the group before it */
    const struct field_table *table;
    size_t record_size;
    unsigned hidden;     /* fields with any of these tags are not flags */
    bool boolean_values; /* `--flag true` works as well as `--flag=true` */
    /* Takes the place of field_read_text(). */
    bool (*read)(size_t index, const char *text, void *record, struct error *error);
};

/* The members of a group that has a table of its own. */
#define OPTION_FIELDS(fields, record_type)                                                         \
    .table = &(const struct field_table)FIELD_TABLE(fields), .record_size = sizeof(record_type)

struct invocation {
    const struct command *command;
    void *records[COMMAND_GROUPS]; /* one for each of the command's groups */
    const char **operands;
    size_t operand_count;
    bool json;
    struct link *link;
};

struct command {
    const char *name;     /* "ls", or a family and a member: "pool set" */
    const char *operands; /* as the usage line shows them */
    size_t min_operands, max_operands;
    const char *summary;
    const char *details;  /* lines */
    const char *examples; /* lines */
    const struct option_group *groups[COMMAND_GROUPS];
    bool takes_command; /* options stop at the first operand, after `own_operands` */
    size_t own_operands;
    unsigned unfit_flags; /* the tags of the job fields that it refuses, which help leaves out */
    /* Whether a word that looks like an option is an operand. */
    bool (*is_operand)(const char *word);
    /* Whether the exit code is a job's, which makes 125 of every error of ours. */
    bool (*exits_as_job)(const struct invocation *invocation);
    /* Returns the exit code. */
    int (*run)(struct invocation *invocation);
};

/* In the order of the help. */
/* clang-format off */
#define COMMANDS(ROW) \
    ROW(submit) \
    ROW(run) \
    ROW(map) \
    ROW(wait) \
    ROW(ls) \
    ROW(show) \
    ROW(why) \
    ROW(logs) \
    ROW(cancel) \
    ROW(signal) \
    ROW(retry) \
    ROW(hold) \
    ROW(release) \
    ROW(set) \
    ROW(prune) \
    ROW(batches) \
    ROW(batch_new) \
    ROW(pools) \
    ROW(pool_show) \
    ROW(pool_set) \
    ROW(pool_reset) \
    ROW(pool_pause) \
    ROW(pool_resume) \
    ROW(pool_prestart) \
    ROW(pool_shutdown) \
    ROW(pool_start) \
    ROW(schedules) \
    ROW(schedule_add) \
    ROW(schedule_next) \
    ROW(schedule_run) \
    ROW(schedule_pause) \
    ROW(schedule_resume) \
    ROW(schedule_rm) \
    ROW(top) \
    ROW(timeline) \
    ROW(events) \
    ROW(metrics) \
    ROW(daemon_status) \
    ROW(daemon_start) \
    ROW(daemon_stop) \
    ROW(daemon_restart) \
    ROW(daemon_reload) \
    ROW(help)
/* clang-format on */

#define COMMAND_DECLARE(name) extern const struct command command_##name;
COMMANDS(COMMAND_DECLARE)

/* Ends with NULL. */
extern const struct command *const commands[];

/* Looks up the first word, or the word that follows `family`. Sets *command, or leaves it NULL
 * if the word names a family. An unknown word is an error, with what it may have meant. */
bool command_find(const char *family, const char *word, const struct command **command,
                  struct error *error);
bool command_is_in(const struct command *command, const char *family);

/* The tags of the group's fields that help and completion leave out. */
unsigned command_unlisted(const struct command *command, const struct option_group *group);

/* The record that one of the command's groups filled. */
void *invocation_record(const struct invocation *invocation, const struct option_group *group);
