/* A command is described once. Parsing, help and completion all read the description. */
#pragma once

#include "client/rpc/conn.h"
#include "common/field.h"

#define COMMAND_GROUPS 4

/* Each field of the table is a flag: worker.io_class is --worker-io-class. */
struct option_group {
    const char *title; /* in help; NULL continues the group before it */
    const struct field_table *table;
    void *record;        /* static, and zeroed until the flags fill it */
    unsigned hidden;     /* fields with any of these tags are not flags */
    bool boolean_values; /* `--flag true` works as well as `--flag=true` */
    /* Takes the place of field_read_text(). */
    bool (*read)(size_t index, const char *text, void *record, struct error *error);
};

/* The usual group: an array of fields, and the address of the struct that they fill. */
#define OPTION_GROUP(title, fields, values)                                                        \
    (&(const struct option_group){(title), &(const struct field_table)FIELD_TABLE(fields),         \
                                  .record = (values)})

struct invocation {
    const struct command *const *commands; /* all that there are, up to a NULL */
    const struct command *command;
    char **operands;
    size_t operand_count;
    size_t after_dashes; /* how many of them follow a -- */
    bool json;
    struct conn *conn;
};

/* The help lists the commands of each together. */
enum command_topic {
    TOPIC_EVERYDAY,
    TOPIC_MANY,
    TOPIC_RUNNING,
    TOPIC_CHANGING,
    TOPIC_WATCHING,
    TOPIC_POOLS,
    TOPIC_SCHEDULES,
    TOPIC_DAEMON,
    TOPIC_COUNT,
};

struct command {
    const char *name; /* "ls", or a parent and a subcommand: "pool set" */
    enum command_topic topic;
    const char *operands; /* as the usage line shows them */
    size_t min_operands, max_operands;
    const char *summary;
    const char *details;  /* lines */
    const char *examples; /* lines */
    const struct option_group *groups[COMMAND_GROUPS];
    bool takes_command; /* options stop at the first operand, after `own_operands` */
    size_t own_operands;
    bool uploads_stdin;    /* if that is too large for a request */
    unsigned refused_tags; /* the tags of the job fields that it refuses, which help leaves out */
    const char *acts_on;   /* the state of the jobs that completion offers; NULL for any */
    /* Whether a word that looks like an option is an operand. */
    bool (*is_operand)(const char *word);
    /* Whether the exit code is a job's. Every error of our own then exits with 125. */
    bool (*exits_as_job)(void);
    /* Returns the exit code. */
    int (*run)(struct invocation *invocation);
};

#define ONE_OPERAND(name) .operands = (name), .min_operands = 1, .max_operands = 1
#define ANY_OPERANDS(usage) .operands = (usage), .max_operands = SIZE_MAX

/* Looks up the first word, or the word that follows `parent`. Sets *command, or leaves it NULL
 * if the word is a parent, such as "pool". An unknown word is an error, with a suggestion. */
bool command_find(const struct command *const *commands, const char *parent, const char *word,
                  const struct command **command, struct error *error);
/* The name without `parent`; NULL if it has another. With a NULL parent, the whole name. */
const char *command_name_within(const struct command *command, const char *parent);

/* The tags of the group's fields that help and completion leave out. */
unsigned command_unlisted(const struct command *command, const struct option_group *group);
