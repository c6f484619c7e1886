/* Stdin that is too large for a request. A client fills a file under uploads/, and then submits one
 * job that names it. A file that is *kept* has been flushed, is read-only, and lasts as long as its
 * job. Any other goes when its job is final, and is not trusted after a reboot. */
#pragma once

#include "common/limits.h"
#include "daemon/store/jobs.h"

struct upload_path {
    char text[LIMIT_NAME_BYTES + 32];
};

/* Relative to the state folder. */
struct upload_path uploads_path(int64_t uid, const char *name);

/* The file ends with this data, whatever it had from that offset on. */
bool uploads_write(const struct upload_path *path, int64_t offset, const char *data, size_t length,
                   struct error *error);
/* Flushes it and marks it as kept. It blocks, and is for another thread. Returns 0 or an errno. */
int uploads_keep(const struct upload_path *path);
/* Whether it exists, and no job has it. */
bool uploads_check_free(const struct upload_path *path, struct error *error);
/* Removes it, unless a job has it. */
void uploads_discard(const struct upload_path *path);

/* These do nothing for a job that has no upload. */
void uploads_claim(const struct job *job);
bool uploads_check_intact(const struct job *job, struct error *error);
/* Gives its upload a second name, for another job. */
bool uploads_copy(const struct job *job, const char *name, struct error *error);
/* The file goes after the commit. */
void uploads_release(const struct job *job);

/* Watches for the ends of jobs, and in time removes the files that an earlier daemon left. */
void uploads_resume(void);
/* While a backup may want the files of jobs that end. */
void uploads_put_off_removal(bool waits);
