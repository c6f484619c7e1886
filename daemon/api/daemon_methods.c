#include <stdlib.h>
#include <unistd.h>

#include "common/json.h"
#include "common/version.h"
#include "daemon/api/handlers.h"
#include "daemon/engine/backup.h"
#include "daemon/engine/enforcement.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/high_water.h"
#include "daemon/engine/job_counts.h"
#include "daemon/engine/pools.h"
#include "daemon/engine/stop.h"
#include "daemon/store/notices.h"

static json_t *instance(void)
{
    return json_sprintf("%d-%lld", getpid(), (long long)engine->started_at);
}

static json_t *path(const char *text)
{
    return json_bytes(text, strlen(text));
}

static const char *state_of(void)
{
    if (engine->failure)
        return "failing";
    if (engine->phase == PHASE_RUNNING)
        return engine->paused ? "paused" : "running";
    return engine->phase == PHASE_DRAINING ? "draining" : "stopping";
}

bool daemon_info(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    struct error trouble = {0};
    const bool disk_low = !engine_has_disk(&trouble);
    engine_writable(&trouble);
    json_int_t pools = 0;
    const struct hosted_pool *pool;
    POOLS_FOREACH (pool)
        pools++;
    json_t *info =
        json_pack("{ss si si so ss so so}", "version", POOLD_VERSION, "protocol", POOLD_PROTOCOL,
                  "pid", getpid(), "instance", instance(), "state", state_of(), "reason",
                  json_sentence(trouble.message), "started_at", json_time(engine->started_at));
    json_object_update_new(
        info,
        json_pack("{so so so ss}", "config", path(engine->paths->config), "state_dir",
                  path(engine->paths->state_dir), "socket", path(engine->paths->socket), "sync",
                  engine->config->daemon.sync == SYNC_ALWAYS ? "always" : "periodic"));
    json_object_update_new(info, json_pack("{sI sI sI sI sI}", "pools", pools, "running",
                                           (json_int_t)job_counts->running, "queued",
                                           (json_int_t)job_counts->queued, "waiting",
                                           (json_int_t)job_counts->waiting, "finished",
                                           (json_int_t)job_counts->finished));
    json_object_set_new(info, "socket_activated", json_boolean(engine->paths->socket_inherited));
    json_object_set_new(info, "store", json_string(store_identity(engine->store)));
    json_object_set_new(info, "disk_low", json_boolean(disk_low));
    json_object_set_new(info, "missing", json_sentence(high_water_missing()));
    json_object_set_new(info, "enforcement",
                        json_string(enforcement_obstacle() ? "sampling" : "cgroup"));
    json_object_set_new(info, "enforcement_reason", json_sentence(enforcement_obstacle()));
    json_object_set_new(info, "service", json_boolean(getenv("NOTIFY_SOCKET") != NULL));
    const struct notice_counts notices = store_notices_count(engine->store);
    json_object_set_new(info, "notices_owed", json_integer(notices.owed));
    json_object_set_new(info, "notices_failing", json_integer(notices.failing));
    return call_reply(call, info);
}

static json_t *lines_of(const struct buffer *text)
{
    json_t *lines = json_array();
    for (const char *line = buffer_text(text), *end; (end = strchr(line, '\n')); line = end + 1)
        json_array_append_new(lines, json_stringn(line, (size_t)(end - line)));
    return lines;
}

static void refuse_config(struct call *call, const struct config_report *report)
{
    struct error error;
    const char *first = buffer_text(&report->errors);
    error_set(&error, ERROR_INVALID, "the config has errors, so nothing has changed: %.*s",
              (int)strcspn(first, "\n"), first);
    call_fail_with(call, 0, &error, json_pack("{so}", "errors", lines_of(&report->errors)));
}

bool daemon_reload(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    struct config_report report = {0};
    if (engine_reload(&report))
        call_reply(call, json_pack("{so}", "warnings", lines_of(&report.warnings)));
    else
        refuse_config(call, &report);
    config_report_free(&report);
    return true;
}

bool daemon_resume(struct call *call, const json_t *params, struct error *error)
{
    const bool was_paused = engine->paused;
    if (!fields_read(params, NULL, 0, error))
        return false;
    if (was_paused)
        engine_resume();
    return call_reply(call, json_pack("{sb}", "was_paused", was_paused));
}

static void on_backed_up(void *call, const struct backup *backup, const struct error *failure)
{
    if (failure)
        call_fail(call, failure);
    else
        call_reply(call, json_pack("{so sI sI}", "dir", path(backup->folder), "jobs",
                                   (json_int_t)backup->jobs, "bytes", (json_int_t)backup->bytes));
}

static void abandon_backup(void *call)
{
    backup_abandon(call);
}

bool daemon_backup(struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer folder = {0};
    if (!params_read_text(params, PARAM("dir", FIELD_BYTES, .required = true), &folder, error) ||
        !backup_begin(buffer_text(&folder), on_backed_up, call, error))
        return false;
    call_own(call, call, abandon_backup);
    return call_park(call, PARKED_WAITING, 0, error);
}

bool daemon_stop(struct call *call, const json_t *params, struct error *error)
{
    struct stop_params {
        uint64_t given;
        int64_t drain, keep_jobs;
    } read = {0};
    static const struct field fields[] = {
        {"drain", FIELD_BOOL, .offset = offsetof(struct stop_params, drain)},
        {"keep_jobs", FIELD_BOOL, .offset = offsetof(struct stop_params, keep_jobs)},
    };
    if (!PARAMS_READ(params, fields, &read, error))
        return false;
    if (read.drain && read.keep_jobs)
        return error_set(error, ERROR_INVALID, "a stop takes drain or keep_jobs, not both");
    stop_begin(read.keep_jobs ? PHASE_LEAVING : read.drain ? PHASE_DRAINING : PHASE_STOPPING);
    return call_reply(call, json_pack("{si}", "pid", getpid()));
}

bool daemon_restart(struct call *call, const json_t *params, struct error *error)
{
    if (!fields_read(params, NULL, 0, error))
        return false;
    if (engine->phase != PHASE_RUNNING && engine->phase != PHASE_RESTARTING)
        return error_set(error, ERROR_UNAVAILABLE, "the daemon is stopping");
    struct config_report report = {0};
    struct config *config =
        config_load(engine->paths->config, engine->paths->config_named, &report);
    if (config) {
        stop_begin(PHASE_RESTARTING);
        call_reply(call, json_pack("{so}", "instance", instance()));
    } else {
        refuse_config(call, &report);
    }
    config_free(config);
    config_report_free(&report);
    return true;
}
