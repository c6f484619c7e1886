/* The files that hold jobs' output. Paths are relative to the state folder, which is the working
 * directory of the daemon and its workers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/outcome.h"

struct log_name {
    int64_t job, attempt;
    enum stream stream;
};

struct log_path {
    char text[96];
};

struct log_path log_file_path(struct log_name name);
/* Each returns a descriptor or a negative errno. Writing makes the file and its folder. */
int log_file_open_read(struct log_name name);
int log_file_open_write(struct log_name name); /* positioned at its end */
int log_file_create(struct log_name name);     /* emptied */
/* 0 if there is no file. */
int64_t log_file_size(struct log_name name);
/* In epoch nanoseconds; 0 if there is no file. */
int64_t log_file_written_at(struct log_name name);
/* Also removes the file's folder if that leaves it empty. */
void log_file_remove(struct log_name name);

/* Whether the state folder's disk is below the floor (64 MiB, or an eighth of a small disk) that
 * is kept for results. Below it submits are refused and output is cut. */
bool state_disk_is_low(void);
/* The free bytes above that floor; negative below it. */
int64_t state_disk_spare(void);
/* Whether the tail of a cut stream may still be written: down to half of the floor. */
bool state_disk_takes_tails(void);
