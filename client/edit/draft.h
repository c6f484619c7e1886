/* A job as a file in the user's editor. If poolctl ends before draft_discard(), a file that the
 * user has changed is kept, and a message says how to go on with it. */
#pragma once

#include "client/cli/command.h"
#include "common/job_changes.h"

struct draft_request {
    json_t *fields;     /* as job.spec gives them */
    const char *file;   /* a draft that was kept, to begin with in their place; or NULL */
    const char *retype; /* the command that takes such a file */
};

/* Fills zeroed changes with what the user has changed. Exits if the editor fails, or if the text is
 * not a job. */
void draft_edit(struct conn *conn, struct draft_request request, struct job_changes *changes);
void draft_discard(void);
/* Whether there is a file that would be kept. */
bool draft_is_changed(void);
