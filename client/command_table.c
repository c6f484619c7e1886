/* To add a command, define `const struct command command_NAME` in commands/ and add a row here. */
#include "client/command_table.h"

/* clang-format off */
#define COMMANDS(ROW) \
    ROW(submit) \
    ROW(run) \
    ROW(ls) \
    ROW(logs) \
    ROW(wait) \
    ROW(cancel) \
    ROW(show) \
    ROW(why) \
    ROW(again) \
    ROW(help) \
    ROW(map) \
    ROW(batches) \
    ROW(batch_new) \
    ROW(attach) \
    ROW(send) \
    ROW(pause) \
    ROW(resume) \
    ROW(signal) \
    ROW(set) \
    ROW(edit) \
    ROW(start) \
    ROW(hold) \
    ROW(release) \
    ROW(retry) \
    ROW(prune) \
    ROW(top) \
    ROW(timeline) \
    ROW(resources) \
    ROW(usage) \
    ROW(events) \
    ROW(metrics) \
    ROW(pools) \
    ROW(pool_add) \
    ROW(pool_show) \
    ROW(pool_set) \
    ROW(pool_reset) \
    ROW(pool_pause) \
    ROW(pool_resume) \
    ROW(pool_prestart) \
    ROW(pool_shutdown) \
    ROW(pool_start) \
    ROW(pool_rm) \
    ROW(schedules) \
    ROW(schedule_add) \
    ROW(schedule_import) \
    ROW(schedule_show) \
    ROW(schedule_next) \
    ROW(schedule_run) \
    ROW(schedule_pause) \
    ROW(schedule_resume) \
    ROW(schedule_rm) \
    ROW(daemon_status) \
    ROW(daemon_start) \
    ROW(daemon_stop) \
    ROW(daemon_restart) \
    ROW(daemon_reload) \
    ROW(daemon_backup) \
    ROW(daemon_resume)
/* clang-format on */

#define DECLARE(name) extern const struct command command_##name;
COMMANDS(DECLARE)

#define ADDRESS(name) &command_##name,
const struct command *const command_table[] = {COMMANDS(ADDRESS) NULL};
