/* The database's format. Each step takes it one version up, in one transaction. A released step is
 * never edited: add another, and run `make fixture`.
 *
 * Times are epoch milliseconds. 0 stands for "none", so that NULL needs no thought. */
#include "daemon/store/sql.h"

#define ATTEMPT_COLUMNS                                                                            \
    "attempt INT, state INT, reason BLOB, slot INT, queued_at INT, started_at INT, finished_at "   \
    "INT,"                                                                                         \
    "exit_code INT, signal INT, cpu_us INT, max_rss INT, backend_id INT, node BLOB,"               \
    "out_kept INT, out_dropped INT, out_cut_at INT, err_kept INT, err_dropped INT, err_cut_at INT"

static const char *const steps[] = {
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value INT) WITHOUT ROWID;"

    "CREATE TABLE pools (name TEXT PRIMARY KEY, door INT, paused INT, largest INT, completed INT,"
    "  rejected INT, discarded INT, caller_runs INT, overrides TEXT) WITHOUT ROWID;"

    /* What selectors and start-up read comes first in the row, and what can be large comes last. */
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, uid INT, pool TEXT, priority INT, evictable INT,"
    "  due_at INT, due_boot INT, boot INT, batch INT, held INT, pending_edges INT,"
    "  broken_edges INT, watched INT, name TEXT," ATTEMPT_COLUMNS ","
    "  backend INT, serial INT, caller_pid INT, caller_ticks INT, stop INT, retries_used INT,"
    "  submitted_at INT, given INT, umask INT, merge_output INT, timeout INT, kill_grace INT,"
    "  max_output INT, retries INT, retry_delay INT, requeue INT, base_env INT, env INT, stdin INT,"
    "  run_as TEXT, key TEXT, cwd BLOB, command BLOB, args BLOB, argv BLOB,"
    /* Padding that the first update drops, so that the row can grow without splitting its page. */
    "  room BLOB DEFAULT (zeroblob(24)));"
    /* The last job to end, those that run and the head of the queue lie side by side here, so a
     * commit that ends one job and starts the next writes one page of it. */
    "CREATE INDEX jobs_by_stage ON jobs (max(0, 3 - state), id);"
    "CREATE INDEX batch_unfinished ON jobs (batch) WHERE batch > 0 AND state < 3;"
    "CREATE INDEX batch_unsuccessful ON jobs (batch) WHERE batch > 0 AND state > 3;"
    "CREATE UNIQUE INDEX jobs_by_key ON jobs (uid, key) WHERE key IS NOT NULL;"

    /* Attempts that were followed by a retry. The latest is in the job's own row. */
    "CREATE TABLE attempts (job INT," ATTEMPT_COLUMNS ", PRIMARY KEY (job, attempt)) WITHOUT ROWID;"

    "CREATE TABLE batches (id INTEGER PRIMARY KEY, uid INT, name TEXT, generation INT,"
    "  created_at INT, job_limit INT, halt INT, first_job INT, last_job INT, watched INT,"
    "  pruned INT, first_pruned_unsuccessful INT, waiting INT, queued INT, running INT,"
    "  succeeded INT, failed INT, timed_out INT, cancelled INT, discarded INT, skipped INT,"
    "  interrupted INT, lost INT, UNIQUE (uid, name, generation));"

    /* A parent is a job's id, or a batch's negated. An edge lasts as long as its child. */
    "CREATE TABLE edges (parent INT, any_end INT, status INT, child INT,"
    "  PRIMARY KEY (parent, any_end, status, child)) WITHOUT ROWID;"
    "CREATE INDEX edges_by_child ON edges (child);"
    "CREATE TABLE unsettled (parent INTEGER PRIMARY KEY);"

    /* The pruned jobs whose log files are yet to be removed. */
    "CREATE TABLE shreds (job INTEGER PRIMARY KEY, attempts INT);"

    "CREATE TABLE users (uid INTEGER PRIMARY KEY, name BLOB, home BLOB, group_names BLOB);"

    "CREATE TABLE blobs (id INTEGER PRIMARY KEY, hash INT, uses INT, data BLOB);"
    "CREATE INDEX blobs_by_hash ON blobs (hash);"

    "CREATE TABLE schedules (name TEXT, pool TEXT, id INTEGER PRIMARY KEY, uid INT, from_file INT,"
    "  removed INT, mode INT, owed INT, runs INT, missed INT, dealt_at INT, due_at INT,"
    "  due_boot INT, boot INT, job INT, last_job INT, last_state INT, last_finished_at INT,"
    "  stopped_job INT, stopped_state INT, UNIQUE (uid, name));"
    "CREATE TABLE schedule_parts (schedule INT, part INT, json BLOB, UNIQUE (schedule, part));"

    "CREATE TABLE receipts (client TEXT, seq INT, uid INT, at INT, result TEXT,"
    "  PRIMARY KEY (client, seq, uid)) WITHOUT ROWID;",

    /* Format 2. keyed_members.h and pruned.h describe the tables. */
    "ALTER TABLE batches ADD COLUMN halting INT;"
    "ALTER TABLE batches ADD COLUMN keyed INT;"
    "CREATE TABLE keyed_members (job INT, batch INT, joined_after INT, state INT, pruned INT,"
    "  PRIMARY KEY (job, batch)) WITHOUT ROWID;"
    "CREATE INDEX keyed_by_batch ON keyed_members (batch, state, joined_after);"
    "CREATE TABLE pruned_failures (id INTEGER PRIMARY KEY, first INT, last INT, uid INT,"
    "  state INT);"
    "CREATE INDEX pruned_by_last ON pruned_failures (last);"
    "INSERT INTO meta SELECT 'pruned_forgotten', max(ifnull((SELECT max(id) FROM jobs), 0),"
    "  ifnull((SELECT value FROM meta WHERE name = 'last_id'), 0));",

    /* Format 3. See extra_fields.h. From here on a job with no timeout has 0 in that column. */
    "ALTER TABLE jobs ADD COLUMN extra BLOB;"
    "ALTER TABLE pools RENAME COLUMN door TO shutdown;"
    "ALTER TABLE shreds RENAME TO log_removals;",

    /* Format 4. It has no poold.journal, and poold.mark is new. See windows.h and edges.h. */
    "CREATE TABLE windows (board INTEGER PRIMARY KEY, boot INT, jobs BLOB);"
    "ALTER TABLE jobs ADD COLUMN output BLOB;"
    "ALTER TABLE attempts ADD COLUMN output BLOB;"
    "CREATE TABLE unlinked (child INT, first_parent INT, edges BLOB, UNIQUE (child, first_parent));"
    "CREATE TABLE edge_removals (child INTEGER PRIMARY KEY);",

    /* Format 5. See peaks.h. Start-up reads what every job needs, so that is not in `extra`. */
    "ALTER TABLE jobs ADD COLUMN cpus INT;"
    "ALTER TABLE jobs ADD COLUMN memory INT;"
    "ALTER TABLE jobs ADD COLUMN gpus INT;"
    "ALTER TABLE jobs ADD COLUMN uses BLOB;"
    "ALTER TABLE jobs ADD COLUMN memory_least INT;"
    "ALTER TABLE jobs ADD COLUMN reserved_memory INT;"
    "ALTER TABLE jobs ADD COLUMN peak_memory INT;"
    "ALTER TABLE jobs ADD COLUMN cards TEXT;"
    "ALTER TABLE attempts ADD COLUMN reserved_memory INT;"
    "ALTER TABLE attempts ADD COLUMN peak_memory INT;"
    "ALTER TABLE attempts ADD COLUMN cards TEXT;"
    "ALTER TABLE batches ADD COLUMN rate INT;"
    "ALTER TABLE batches ADD COLUMN last_start INT;"
    "ALTER TABLE batches ADD COLUMN asked_memory INT;"
    "ALTER TABLE batches ADD COLUMN peak_memory INT;"
    "CREATE TABLE peaks (subject INTEGER PRIMARY KEY, at INT, peaks BLOB);"
    "CREATE INDEX peaks_by_age ON peaks (at);",

    /* Format 6. See items.h and uploads.h. */
    "ALTER TABLE jobs ADD COLUMN job_slot INT;"
    "ALTER TABLE jobs ADD COLUMN items BLOB;"
    "ALTER TABLE attempts ADD COLUMN job_slot INT;"
    "ALTER TABLE batches ADD COLUMN halt_percent INT;"
    "ALTER TABLE batches ADD COLUMN resumed_after INT;"
    "CREATE TABLE pruned_items (batch INT, job INT, items BLOB, PRIMARY KEY (batch, job))"
    "  WITHOUT ROWID;"
    "CREATE TABLE uploads (path TEXT PRIMARY KEY, job INT, size INT, boot INT) WITHOUT ROWID;",

    /* Format 7. See notices.h. */
    "CREATE TABLE notices (id INTEGER PRIMARY KEY, kind INT, subject INT, uid INT, channel INT,"
    "  state INT, tries INT, due_at INT, tried_at INT, lane INT, token INT, base_env INT, env INT,"
    "  stdin INT, reason BLOB, run_as BLOB, variables BLOB, spec BLOB);"
    "CREATE INDEX notices_by_subject ON notices (kind, subject);"
    "CREATE INDEX notices_owed ON notices (state, uid, due_at, tries) WHERE state < 2;"
    "ALTER TABLE batches ADD COLUMN notices BLOB;"
    "ALTER TABLE batches ADD COLUMN took_defaults INT;"
    "ALTER TABLE batches ADD COLUMN first_with_output INT;"
    "ALTER TABLE batches ADD COLUMN had_failure INT;"
    "ALTER TABLE batches ADD COLUMN feeder INT;"
    "ALTER TABLE batches ADD COLUMN feeder_ticks INT;"
    "ALTER TABLE schedules ADD COLUMN last_started_at INT;"
    "ALTER TABLE schedules ADD COLUMN last_success_at INT;"
    "UPDATE schedules SET last_success_at = last_finished_at WHERE last_job AND last_state = 3;"
    "UPDATE schedules SET last_started_at = (SELECT started_at FROM jobs WHERE id = last_job);",

    /* Format 8. See recent_use.h and usage.h. */
    "CREATE TABLE recent_use (pool TEXT, uid INT, at INT, amount INT, starts INT,"
    "  PRIMARY KEY (pool, uid)) WITHOUT ROWID;"
    "CREATE TABLE pruned_usage (id INTEGER PRIMARY KEY, hour INT, uid INT, pool TEXT, name TEXT,"
    "  first_end INT, last_end INT, jobs INT, failures INT, wait INT, run INT, cpu INT, gpu INT,"
    "  memory INT, UNIQUE (hour, uid, pool, name));",

    /* Format 9. See pools.h and users.h. */
    "ALTER TABLE jobs ADD COLUMN paused_at INT;"
    "CREATE TABLE added_pools (id INTEGER PRIMARY KEY, name TEXT UNIQUE, settings TEXT);"
    "INSERT INTO meta SELECT 'last_job:' || uid, max(id) FROM jobs GROUP BY uid;",
};

int64_t schema_version(void)
{
    return (int64_t)COUNT_OF(steps);
}

bool schema_migrate(struct store *store, int64_t from)
{
    for (int64_t version = from; version < schema_version(); version++) {
        AUTO_FREE char *script =
            xasprintf("BEGIN; %s PRAGMA application_id = %d; PRAGMA user_version = %lld; COMMIT",
                      steps[version], SCHEMA_APPLICATION_ID, (long long)version + 1);
        sql_script(store, script);
    }
    return !store->failure;
}
