/* poold: wiring, signals, and how it ends. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sysexits.h>
#include <unistd.h>

#include "common/base64.h"
#include "common/log.h"
#include "common/open_files.h"
#include "common/version.h"
#include "daemon/api/api.h"
#include "daemon/api/listener.h"
#include "daemon/config/accounts.h"
#include "daemon/engine/audit.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/stop.h"
#include "daemon/file_watch.h"
#include "daemon/handover.h"
#include "daemon/options.h"
#include "daemon/service.h"
#include "daemon/store/folder.h"
#include "daemon/turn.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR2};

static void reload(void)
{
    struct config_report report = {0};
    service_notify_reloading();
    engine_reload(&report);
    service_notify_ready();
    config_report_free(&report);
}

static void on_signal(UNUSED uv_signal_t *handle, int number)
{
    if (number == SIGHUP)
        reload();
    else if (number == SIGINT && engine->phase == PHASE_STOPPING)
        stop_hurry();
    else
        stop_begin(number == SIGUSR2 ? PHASE_LEAVING : PHASE_STOPPING);
}

/* Signals wait while there is no handler for them, also across a restart. */
static void block_signals(bool blocked)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; blocked && i < COUNT_OF(handled_signals); i++)
        sigaddset(&set, handled_signals[i]);
    sigprocmask(SIG_SETMASK, &set, NULL);
}

static void prepare_process(void)
{
    block_signals(true);
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    base64_load();
}

/* Returns the phase that the engine ended in, having closed it. */
static enum phase serve(int listener)
{
    uv_signal_t signals[COUNT_OF(handled_signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(engine->loop, &signals[i]);
        uv_signal_start(&signals[i], on_signal, handled_signals[i]);
    }
    api_open(listener);
    service_watch();
    file_watch_start();
    engine_start();
    turns_start();
    service_notify_ready();
    log_info("poold " POOLD_VERSION " is listening on %s", engine->paths->socket);
    block_signals(false);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    block_signals(true);
    const enum phase phase = engine->phase;
    if (phase == PHASE_RESTARTING)
        service_notify_reloading();
    else if (file_watch_owns_socket())
        unlink(engine->paths->socket);
    api_close(phase == PHASE_STOPPING);
    engine_close();
    return phase;
}

static bool run(const struct options *options, struct paths *paths, struct config *config,
                struct error *error)
{
    AUTO_FREE char *program = paths_sibling("poold");
    struct handover kept = handover_take();
    open_files_raise(kept.open_files);
    kept.open_files = open_files_first();
    const bool may_start = service_take_socket(paths, &kept.listener, error) &&
                           (kept.listener >= 0 || listener_check_free(paths->socket, error));
    kept.lock = may_start ? folder_enter(paths->state_dir, kept.lock, error) : -1;
    if (kept.lock < 0) {
        config_free(config);
        return false;
    }
    if (!engine_open(uv_default_loop(), paths, config, options->paused, error))
        return false;
    if (kept.listener < 0 && (kept.listener = listener_open(paths->socket, error)) < 0) {
        engine_close();
        return false;
    }
    const enum phase phase = serve(kept.listener);
    if (phase != PHASE_RESTARTING) {
        log_info(phase == PHASE_STOPPING ? "stopped" : "leaving running jobs to the next daemon");
        return true;
    }
    log_info("restarting");
    handover_execute(program, paths, options->paths.system, kept);
    return error_set(error, ERROR_UNAVAILABLE, "the restart failed");
}

static int start(const struct options *options, struct paths *paths)
{
    const bool journal = service_logs_to_journal();
    if (journal) {
        log_use_journal();
        audit_use_journal(service_send_to_journal);
    }
    struct config_report report = {0};
    struct config *config = config_load(paths->config, paths->config_named, &report);
    if (config && options->check)
        config_check_accounts(config, paths->config, &report);
    if (journal)
        log_lines(log_error, &report.errors);
    else
        fputs(buffer_text(&report.errors), stderr);
    if (options->check)
        config_warn_if_absent(&report, paths->config);
    log_lines(log_warning, &report.warnings);
    config_report_free(&report);
    if (!config)
        return EX_CONFIG;
    if (options->check) {
        config_free(config);
        return EX_OK;
    }
    prepare_process();
    struct error error;
    if (run(options, paths, config, &error))
        return EX_OK;
    log_error("%s", error.message);
    return error.reason == ERROR_UNAVAILABLE ? EX_UNAVAILABLE : EX_USAGE;
}

int main(int argc, char **argv)
{
    const struct options options = options_parse(argc, argv);
    struct paths paths;
    struct error error;
    if (!paths_for_daemon(&options.paths, &paths, &error)) {
        log_error("%s", error.message);
        return EX_USAGE;
    }
    const int status = start(&options, &paths);
    paths_free(&paths);
    return status;
}
