/* The sections of the config file, and what each means. */
#include "daemon/config/config.h"

#include <stdlib.h>

#include "common/limits.h"
#include "common/pitfalls.h"
#include "common/text.h"
#include "daemon/config/record.h"
#include "daemon/config/resources.h"
#include "daemon/config/schedules.h"
#include "daemon/core/window.h"

#define AT(member) offsetof(struct daemon_settings, member)

static const char *const sync_modes[] = {"always", "periodic", NULL};

static bool check_retain_size(int64_t bytes, struct error *error)
{
    return bytes == 0 || bytes >= 1024 ||
           error_set(error, ERROR_INVALID, "a bare number is bytes, so add a unit, as in 20G");
}

static const struct field fields[] = {
    {"sync", FIELD_CHOICE, AT(sync), .choices = sync_modes, .fallback = "always",
     .help = "When changes are flushed to disk"},
    {"stop_grace", FIELD_DURATION, AT(stop_grace), .fallback = "30s",
     .help = "How long running jobs may go on after a stop"},
    {"retain", FIELD_DURATION, AT(retain), .unbounded = true, .fallback = "30d",
     .help = "How long finished jobs and their output are kept"},
    {"retain_jobs", FIELD_INT, AT(retain_jobs), .unbounded = true, .fallback = "1000000",
     .help = "How many finished jobs are kept"},
    {"retain_size", FIELD_SIZE, AT(retain_size), .check = check_retain_size, .unbounded = true,
     .fallback = "unbounded", .help = "How much output of finished jobs is kept"},
    {"max_batches_per_user", FIELD_INT, AT(max_batches_per_user), .min = 1, .max = INT32_MAX,
     .fallback = "100000", .help = "The most batches of one user other than the daemon's owner"},
    {"log_jobs", FIELD_BOOL, AT(log_jobs), .fallback = "false",
     .help = "Log who submits or changes what, and how each job ends"},
    {"max_jobs_per_user", FIELD_INT, AT(max_jobs_per_user), .min = 1, .max = LIMIT_UNFINISHED_JOBS,
     .fallback = "5000000", .help = "The most unfinished jobs of one user"},
    {"start_ahead", FIELD_INT, AT(start_ahead), .max = WINDOW_MOST, .fallback = "64",
     .help = "The most short jobs of a pool that may start before that is flushed"},
    {"cgroups", FIELD_BOOL, AT(cgroups), .fallback = "true",
     .help = "Give jobs that ask for resources a cgroup, if systemd can delegate one"},
};

const struct field_table daemon_fields = FIELD_TABLE(fields);

struct loader {
    struct config *config;
    struct config_file *file; /* the one that is being read */
    json_t *pool_places;
};

static void read_daemon(struct loader *loader, const struct node *section)
{
    struct field_target target = {&daemon_fields, &loader->config->daemon};
    struct record_places places;

    record_read(section, "daemon", &target, &places, 1, &loader->file->errors);
    fields_default(&daemon_fields, &loader->config->daemon);
}

static void warn_of_pitfalls(struct loader *loader, const char *label,
                             const struct pool_settings *pool, const struct record_places *places)
{
    struct buffer found = {0};

    pitfalls_of_line(buffer_text(&pool->hooks.before), &found);
    problems_add_each(&loader->file->warnings, places->of[POOL_HOOK_BEFORE], label, &found);
    pitfalls_of_line(buffer_text(&pool->hooks.after), &found);
    problems_add_each(&loader->file->warnings, places->of[POOL_HOOK_AFTER], label, &found);
    pitfalls_of_env(&pool->worker.env, &found);
    problems_add_each(&loader->file->warnings, places->of[POOL_WORKER_ENV], label, &found);
}

static void read_pool(struct loader *loader, const char *name, const struct node *map)
{
    struct pool_config *pool = &loader->config->pools[loader->config->pool_count++];
    struct field_target target = {&pool_fields, &pool->settings};
    struct record_places places;
    struct pool_conflicts conflicts;
    size_t errors_before = loader->file->errors.count;
    AUTO_FREE char *label = xasprintf("pool %.80s", name);

    pool->name = xstrdup(name);
    record_read(map, label, &target, &places, 1, &loader->file->errors);
    pool_settings_check(&pool->settings, &conflicts);
    for (size_t i = 0; i < conflicts.count; i++)
        problems_add(&loader->file->errors, places.of[conflicts.list[i].culprit], "%s: %s", label,
                     conflicts.list[i].error.message);

    enum pool_field culprit;
    const char *warning = pool_settings_warning(&pool->settings, &culprit);

    if (warning && loader->file->errors.count == errors_before)
        problems_add(&loader->file->warnings, places.of[culprit], "%s: %s", label, warning);
    warn_of_pitfalls(loader, label, &pool->settings, &places);
}

static const struct node *map_get(const struct node *map, const char *key)
{
    static const struct node absent = {.kind = NODE_EMPTY};

    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->entries[i].key->text, key) == 0)
            return map->entries[i].value;
    return &absent;
}

static const struct node *section_of(const struct config_file *file, const char *name)
{
    return map_get(file->document.root, name);
}

static void read_pools(struct loader *loader)
{
    const struct node *section = section_of(loader->file, "pools");
    struct problems *errors = &loader->file->errors;
    const size_t count = record_expect_map(section, "pools", errors) ? section->count : 0;

    for (size_t i = 0; i < count; i++) {
        const struct node *name = section->entries[i].key;
        struct error error;

        if (loader->config->pool_count == LIMIT_POOLS) {
            problems_add(errors, name->place, "past the limit of %d pools, counting " DEFAULT_POOL,
                         LIMIT_POOLS);
            return;
        }
        if (!field_check_name(name->text, &error))
            problems_add(errors, name->place, "pool %s", error.message);
        if (config_file_claim(loader->file, loader->pool_places, "pool", name))
            read_pool(loader, name->text, section->entries[i].value);
    }
}

static void read_all_pools(struct loader *loader, const struct config_files *files)
{
    size_t count = 1;
    bool has_default = false;

    for (size_t i = 0; i < files->count; i++) {
        const struct node *section = section_of(&files->list[i], "pools");

        count += section->count;
        has_default |= map_get(section, DEFAULT_POOL)->place.line > 0;
    }
    loader->config->pools = xcalloc(MIN(count, LIMIT_POOLS), sizeof *loader->config->pools);
    if (!has_default)
        read_pool(loader, DEFAULT_POOL, map_get(NULL, DEFAULT_POOL));
    for (loader->file = files->list; loader->file < files->list + files->count; loader->file++)
        read_pools(loader);
}

static void check_section_name(struct problems *errors, const struct node *key)
{
    static const char *const sections[] = {"daemon", "resources", "pools", "schedules"};
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer list = {0};

    /* A place for anchors. */
    if (strncmp(key->text, "x-", 2) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (strcmp(key->text, sections[i]) == 0)
            return;
        buffer_append_word(&names, sections[i]);
    }
    const char *nearest = text_nearest(key->text, &names);

    text_list(&list, &names);
    if (nearest)
        problems_add(errors, key->place, "unknown key \"%.80s\"; did you mean \"%s\"?", key->text,
                     nearest);
    else
        problems_add(errors, key->place,
                     "unknown key \"%.80s\"; use %s, or indent it under one of them", key->text,
                     buffer_text(&list));
}

static void check_sections(struct config_file *file, bool is_main)
{
    static const char *const main_only[] = {"daemon", "resources", NULL};
    const struct node *root = file->document.root;
    const size_t count =
        root && record_expect_map(root, "the file", &file->errors) ? root->count : 0;

    for (size_t i = 0; i < count; i++) {
        const struct node *key = root->entries[i].key;

        check_section_name(&file->errors, key);
        if (!is_main && text_is_one_of(key->text, main_only))
            problems_add(
                &file->errors, key->place,
                "%s: goes only in the main config file; this one takes pools and schedules",
                key->text);
    }
}

/* An absent section is empty. Schedules come last, since they name pools. */
static struct config *read_files(struct config_files *files, struct config_report *report)
{
    json_auto_t *pool_places = json_object(), *schedule_places = json_object();
    struct config *config = xcalloc(1, sizeof *config);
    struct config_file *main_file = files->list, *end = main_file + files->count;
    struct loader loader = {config, main_file, pool_places};

    read_daemon(&loader, section_of(main_file, "daemon"));
    config_read_resources(&config->resources, section_of(main_file, "resources"),
                          &main_file->errors, &main_file->warnings);
    read_all_pools(&loader, files);
    for (struct config_file *file = main_file; file < end; file++) {
        check_sections(file, file == main_file);
        config_read_schedules(config, section_of(file, "schedules"), file, schedule_places);
    }
    *report = (struct config_report){.absent = main_file->absent && files->count == 1};
    config_files_close(files, &report->errors, &report->warnings);
    if (report->errors.length == 0)
        return config;
    config_free(config);
    return NULL;
}

struct config *config_parse(const char *path, const char *text, size_t length,
                            struct config_report *report)
{
    struct config_files files = {0};

    config_files_parse(&files, path, text, length);
    return read_files(&files, report);
}

struct config *config_load(const char *path, bool must_exist, struct config_report *report)
{
    struct config_files files = {0};

    config_files_read(&files, path, must_exist);
    return read_files(&files, report);
}

void config_warn_if_absent(struct config_report *report, const char *path)
{
    struct problems warnings = {0};

    if (report->absent)
        problems_add(&warnings, (struct place){0}, "there is no such file, so the defaults apply");
    problems_flush(&warnings, path, &report->warnings);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->pool_count; i++) {
        free(config->pools[i].name);
        fields_free(&pool_fields, &config->pools[i].settings);
    }
    for (size_t i = 0; i < config->schedule_count; i++) {
        free(config->schedules[i].name);
        free(config->schedules[i].file);
        fields_free(&schedule_fields, &config->schedules[i].timing);
        fields_free(&job_fields, &config->schedules[i].job);
    }
    fields_free(&daemon_fields, &config->daemon);
    buffer_free(&config->resources.gpu_ids);
    buffer_free(&config->resources.named);
    free(config->schedules);
    free(config->pools);
    free(config);
}

void config_report_free(struct config_report *report)
{
    buffer_free(&report->errors);
    buffer_free(&report->warnings);
}
