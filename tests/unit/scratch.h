/* A temporary working directory, and waiting for what real processes do in it. */
#pragma once

#include <check.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/buffer.h"

/* Check's own timeout bounds the wait. */
#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    usleep(1000)

#define ASSERT_CONTAINS(text, part) ck_assert_msg(strstr(text, part), "\"%s\" lacks %s", text, part)

static char scratch_path[32];

static inline void scratch_enter(void)
{
    snprintf(scratch_path, sizeof scratch_path, "/tmp/poold-unit-XXXXXX");
    ck_assert(mkdtemp(scratch_path) && chdir(scratch_path) == 0);
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int kind,
                                     struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline void scratch_leave(void)
{
    ck_assert_int_eq(nftw(scratch_path, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS), 0);
}

/* The start of a file, valid until the next call; "" if there is none. */
static inline const char *scratch_read(const char *path)
{
    static char text[4096];
    FILE *file = fopen(path, "re");

    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

/* Waits for a job to write a pid to a file. */
static inline pid_t scratch_pid(const char *path)
{
    WAIT_UNTIL(strchr(scratch_read(path), '\n'));
    return (pid_t)strtol(scratch_read(path), NULL, 10);
}
