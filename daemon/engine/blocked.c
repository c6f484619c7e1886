#include "daemon/engine/blocked.h"

#include <stddef.h>

void blocked_join(struct blocked_submit *submit, struct blocked_line *line, bool forced)
{
    if (submit->line == line && !forced)
        return;
    blocked_leave(submit);
    *submit = (struct blocked_submit){.line = line, .forced = forced};
    if (line->count++ == 0)
        TAILQ_INIT(&line->submits);
    if (forced)
        TAILQ_INSERT_HEAD(&line->submits, submit, link);
    else
        TAILQ_INSERT_TAIL(&line->submits, submit, link);
}

void blocked_leave(struct blocked_submit *submit)
{
    if (!submit->line)
        return;
    TAILQ_REMOVE(&submit->line->submits, submit, link);
    submit->line->count--;
    *submit = (struct blocked_submit){0};
}

void blocked_retry(struct blocked_line *line, void (*retry)(struct blocked_submit *submit))
{
    for (int64_t before = -1; line->count && line->count != before;) {
        before = line->count;
        retry(TAILQ_FIRST(&line->submits));
    }
}
