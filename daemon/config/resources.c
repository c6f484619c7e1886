#include "daemon/config/resources.h"

#include "common/counts.h"
#include "common/env.h"
#include "common/limits.h"
#include "common/text.h"
#include "daemon/config/record.h"

#define AT(member) offsetof(struct resource_settings, member)
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-"
#define ID_BYTES_MOST 128

static const struct field fields[] = {
    [RESOURCES_CPUS] = {"cpus", FIELD_AMOUNT, AT(cpus),
                        .help = "The CPUs that jobs share; by default all that the daemon may use"},
    [RESOURCES_MEMORY] = {"memory", FIELD_SIZE, AT(memory), .check = job_check_memory,
                          .help = "The memory that jobs share; by default all that it may use"},
    [RESOURCES_GPUS] = {"gpus", FIELD_INT, AT(gpus), .max = LIMIT_GPUS,
                        .help = "How many GPUs jobs share, or a list of their ids"},
};

const struct field_table resource_fields = FIELD_TABLE(fields);

static bool add_gpu(struct resource_settings *settings, const char *id, struct error *error)
{
    const size_t digits = strspn(id, "0123456789");

    if (!*id || id[strspn(id, ID_CHARACTERS)] || strlen(id) > ID_BYTES_MOST ||
        (digits && id[digits]))
        return error_set(error, ERROR_INVALID,
                         "\"%.80s\" is not a device's id; list each, as in [0, 1]", id);
    if (buffer_has_word(&settings->gpu_ids, id))
        return error_set(error, ERROR_INVALID, "%s is listed twice", id);
    if (settings->gpus == LIMIT_GPUS)
        return error_set(error, ERROR_INVALID, "past the limit of %d", LIMIT_GPUS);
    buffer_append_word(&settings->gpu_ids, id);
    settings->gpus++;
    return true;
}

static void read_gpu_ids(struct resource_settings *settings, const struct node *list,
                         struct problems *errors)
{
    struct error error;

    field_mark_given(settings, RESOURCES_GPUS);
    for (size_t i = 0; i < list->count; i++) {
        const struct node *id = list->entries[i].value;

        if (!add_gpu(settings, id->text, &error)) {
            problems_add(errors, id->place, "resources: gpus: %s", error.message);
            return;
        }
    }
}

/* Any name is allowed, so a misspelt one of ours would pass unnoticed. */
static const char *probably_meant(const char *name)
{
    static const char *const others[][2] = {
        {"cpus", "cpus"}, {"cpu", "cpus"},   {"cores", "cpus"}, {"gpus", "gpus"},
        {"gpu", "gpus"},  {"mem", "memory"}, {"ram", "memory"}, {"memory", "memory"}};

    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_same_word(name, others[i][0]))
            return others[i][1];
    return NULL;
}

static void read_named(struct resource_settings *settings, const struct entry *entry,
                       struct problems *errors, struct problems *warnings)
{
    const char *name = entry->key->text, *meant = probably_meant(name);
    struct error error;
    int64_t count = 0;

    if (meant)
        problems_add(entry->value->text[strspn(entry->value->text, "0123456789")] ? errors
                                                                                  : warnings,
                     entry->key->place,
                     "resources: \"%s\" is a name of your own, for `uses`; did you mean \"%s\"?",
                     name, meant);
    if (!field_check_name(name, &error))
        problems_add(errors, entry->key->place, "resources: %s", error.message);
    else if (!field_number_from_text(&count_field, entry->value->text, &count, &error))
        problems_add(errors, entry->value->place, "resources: %s: %s", name, error.message);
    else
        env_add_number(&settings->named, name, count);
}

void config_read_resources(struct resource_settings *settings, const struct node *section,
                           struct problems *errors, struct problems *warnings)
{
    const size_t count = record_expect_map(section, "resources", errors) ? section->count : 0;
    size_t named = 0;
    struct error error;

    for (const struct entry *entry = section->entries; count && entry < section->entries + count;
         entry++) {
        const struct node *value = entry->value;
        const int index = field_find(&resource_fields, entry->key->text);

        if (index == RESOURCES_GPUS && value->kind == NODE_LIST)
            read_gpu_ids(settings, value, errors);
        else if (value->kind == NODE_LIST || value->kind == NODE_MAP)
            problems_add(errors, value->place, "resources: %.80s: expected one number",
                         entry->key->text);
        else if (index < 0 && ++named <= LIMIT_NAMED_RESOURCES)
            read_named(settings, entry, errors, warnings);
        else if (index >= 0 && value->kind == NODE_TEXT &&
                 !field_read_text(&resource_fields, (size_t)index, value->text, settings, &error))
            problems_add(errors, value->place, "resources: %s%s", error.message,
                         index == RESOURCES_GPUS ? ", or list their ids as in [0, 1]" : "");
    }
    if (named > LIMIT_NAMED_RESOURCES)
        problems_add(errors, section->place, "resources: past the limit of %d names",
                     LIMIT_NAMED_RESOURCES);
}
