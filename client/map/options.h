/* The options that only `map` has. */
#pragma once

#include "client/cli/command.h"

struct map_options {
    uint64_t given;
    int64_t null, csv, header, commands, max_args, fill, pipe, block_size;
    int64_t wait, output, tag, unordered, resume, dry_run;
    struct buffer colsep, recstart;
};

extern const struct option_group map_group;
extern const struct map_options *const map_flags;

/* Exits on options that do not go together, and warns of those that are used as in GNU parallel. */
void map_options_check(const struct invocation *invocation);
/* Whether -N or -X may give a job several items. */
bool map_options_group_items(void);
/* Whether -N is 0: a job for each item, which it does not get. */
bool map_options_hide_items(void);
