/* The sections of the config file, and what each means. */
#include "daemon/config/config.h"

#include <errno.h>
#include <stdio.h>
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

static const struct field fields[] = {
    {"sync", FIELD_CHOICE, AT(sync), .choices = sync_modes, .fallback = "always",
     .help = "When changes are flushed to disk"},
    {"stop_grace", FIELD_DURATION, AT(stop_grace), .fallback = "30s",
     .help = "How long running jobs may go on after a stop"},
    {"retain", FIELD_DURATION, AT(retain), .unbounded = true, .fallback = "30d",
     .help = "How long finished jobs and their output are kept"},
    {"retain_jobs", FIELD_INT, AT(retain_jobs), .unbounded = true, .fallback = "1000000",
     .help = "How many finished jobs are kept"},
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
    struct problems errors, warnings;
};

static void read_daemon(struct loader *loader, const struct node *section)
{
    struct field_target target = {&daemon_fields, &loader->config->daemon};
    struct record_places places;

    record_read(section, "daemon", &target, &places, 1, &loader->errors);
    fields_default(&daemon_fields, &loader->config->daemon);
}

static void warn_of_pitfalls(struct loader *loader, const char *label,
                             const struct pool_settings *pool, const struct record_places *places)
{
    struct buffer found = {0};

    pitfalls_of_line(buffer_text(&pool->hooks.before), &found);
    problems_add_each(&loader->warnings, places->of[POOL_HOOK_BEFORE], label, &found);
    pitfalls_of_line(buffer_text(&pool->hooks.after), &found);
    problems_add_each(&loader->warnings, places->of[POOL_HOOK_AFTER], label, &found);
    pitfalls_of_env(&pool->worker.env, &found);
    problems_add_each(&loader->warnings, places->of[POOL_WORKER_ENV], label, &found);
}

static void read_pool(struct loader *loader, const char *name, const struct node *map)
{
    struct pool_config *pool = &loader->config->pools[loader->config->pool_count++];
    struct field_target target = {&pool_fields, &pool->settings};
    struct record_places places;
    struct pool_conflicts conflicts;
    size_t errors_before = loader->errors.count;
    AUTO_FREE char *label = xasprintf("pool %.80s", name);

    pool->name = xstrdup(name);
    record_read(map, label, &target, &places, 1, &loader->errors);
    pool_settings_check(&pool->settings, &conflicts);
    for (size_t i = 0; i < conflicts.count; i++)
        problems_add(&loader->errors, places.of[conflicts.list[i].culprit], "%s: %s", label,
                     conflicts.list[i].error.message);

    enum pool_field culprit;
    const char *warning = pool_settings_warning(&pool->settings, &culprit);

    if (warning && loader->errors.count == errors_before)
        problems_add(&loader->warnings, places.of[culprit], "%s: %s", label, warning);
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

static void read_pools(struct loader *loader, const struct node *section)
{
    struct config *config = loader->config;
    size_t count = record_expect_map(section, "pools", &loader->errors) ? section->count : 0;
    const struct node *default_pool = map_get(section, DEFAULT_POOL);

    config->pools = xcalloc(count < LIMIT_POOLS ? count + 1 : LIMIT_POOLS, sizeof *config->pools);
    if (default_pool->place.line == 0)
        read_pool(loader, DEFAULT_POOL, default_pool);
    for (size_t i = 0; i < count; i++) {
        const struct node *name = section->entries[i].key;
        struct error error;

        if (config->pool_count == LIMIT_POOLS) {
            problems_add(&loader->errors, name->place,
                         "past the limit of %d pools, counting " DEFAULT_POOL, LIMIT_POOLS);
            return;
        }
        if (!field_check_name(name->text, &error))
            problems_add(&loader->errors, name->place, "pool %s", error.message);
        read_pool(loader, name->text, section->entries[i].value);
    }
}

static void check_section_name(struct loader *loader, const struct node *key)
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
        problems_add(&loader->errors, key->place, "unknown key \"%.80s\"; did you mean \"%s\"?",
                     key->text, nearest);
    else
        problems_add(&loader->errors, key->place,
                     "unknown key \"%.80s\"; use %s, or indent it under one of them", key->text,
                     buffer_text(&list));
}

static void read_root(struct loader *loader, const struct node *root)
{
    if (root && record_expect_map(root, "the file", &loader->errors))
        for (size_t i = 0; i < root->count; i++)
            check_section_name(loader, root->entries[i].key);
    /* An absent section is empty. Schedules come last, since they name pools. */
    read_daemon(loader, map_get(root, "daemon"));
    config_read_resources(&loader->config->resources, map_get(root, "resources"), &loader->errors,
                          &loader->warnings);
    read_pools(loader, map_get(root, "pools"));
    config_read_schedules(loader->config, map_get(root, "schedules"), &loader->errors,
                          &loader->warnings);
}

struct config *config_parse(const char *path, const char *text, size_t length,
                            struct config_report *report)
{
    struct loader loader = {.config = xcalloc(1, sizeof *loader.config)};
    struct document document = {0};

    if (length > LIMIT_CONFIG_BYTES)
        problems_add(&loader.errors, (struct place){1, 1}, "the file is past the limit of %d MiB",
                     LIMIT_CONFIG_BYTES >> 20);
    else
        document_parse(&document, text, length, &loader.errors);
    read_root(&loader, document.root);
    document_free(&document);
    if (loader.errors.count > 0) {
        config_free(loader.config);
        loader.config = NULL;
    }
    *report = (struct config_report){0};
    problems_flush(&loader.errors, path, &report->errors);
    problems_flush(&loader.warnings, path, &report->warnings);
    return loader.config;
}

/* Stops once it is past the limit. Returns 0 or an errno. */
static int read_file(const char *path, struct buffer *text)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return errno;
    while (text->length <= LIMIT_CONFIG_BYTES && !feof(file) && !ferror(file))
        buffer_commit(text, fread(buffer_reserve(text, BUFSIZ), 1, BUFSIZ, file));
    int failure = ferror(file) ? errno : 0;

    fclose(file);
    return failure;
}

struct config *config_load(const char *path, bool must_exist, struct config_report *report)
{
    AUTO_BUFFER struct buffer text = {0};
    struct problems errors = {0};
    int failure = read_file(path, &text);

    if (failure == 0 || (failure == ENOENT && !must_exist)) {
        struct config *config = config_parse(path, buffer_text(&text), text.length, report);
        report->absent = failure != 0;
        return config;
    }
    *report = (struct config_report){0};
    problems_add(&errors, (struct place){0}, "cannot be read: %s", strerror(failure));
    problems_flush(&errors, path, &report->errors);
    return NULL;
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
