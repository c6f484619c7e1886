/* An override is stored as "key": {"value": V, "file": [F]}, where F is what the file said when it
 * was made; the array is empty if the file was silent. */
#include "daemon/engine/overrides.h"

static json_t *said_in_file(const struct pool_settings *from_file, size_t index)
{
    return field_given(from_file, index)
               ? json_pack("[o]", field_to_json(&pool_fields, index, from_file))
               : json_array();
}

/* A size that nobody gave stays as the file resolved it, unless the other size pushes it. */
static void keep_other_size(const struct pool_settings *from_file, struct pool_settings *settings)
{
    if (!field_given(settings, POOL_CORE_SIZE)) {
        const bool pushed =
            field_given(settings, POOL_MAX_SIZE) && settings->max_size < from_file->core_size;
        settings->core_size = pushed ? settings->max_size : from_file->core_size;
    }
    if (!field_given(settings, POOL_MAX_SIZE))
        settings->max_size =
            settings->core_size > from_file->max_size ? settings->core_size : from_file->max_size;
    field_mark_given(settings, POOL_CORE_SIZE);
    field_mark_given(settings, POOL_MAX_SIZE);
}

/* Allocations that nobody asked to keep would use up a budget. */
static void give_back_core(struct pool_settings *settings)
{
    if (!pool_settings_reuse(settings) || field_given(settings, POOL_CORE_SIZE) ||
        field_given(settings, POOL_CORE_TIMEOUT))
        return;
    settings->core_timeout = true;
    field_mark_given(settings, POOL_CORE_TIMEOUT);
}

static bool compose(const struct pool_settings *from_file, json_t *overrides,
                    struct pool_settings *settings, struct error *error)
{
    fields_overlay(&pool_fields, settings, from_file);
    const char *key;
    json_t *override;
    json_object_foreach (overrides, key, override) {
        const int index = field_find(&pool_fields, key);
        if (!field_read_json(&pool_fields, (size_t)index, json_object_get(override, "value"),
                             settings, error))
            return false;
    }
    give_back_core(settings);
    keep_other_size(from_file, settings);
    enum pool_field culprit;
    return pool_settings_resolve(settings, &culprit, error);
}

/* Takes these changes, and keeps them unless they do not fit the file. */
static bool replace(struct overrides *overrides, json_t *changes, struct pool_settings *settings,
                    struct error *error)
{
    const bool fit = compose(&overrides->from_file, changes, settings, error);
    json_decref(fit ? overrides->changes : changes);
    if (fit)
        overrides->changes = changes;
    else
        fields_free(&pool_fields, settings);
    return fit;
}

void overrides_reset(struct overrides *overrides, struct pool_settings *settings)
{
    *settings = (struct pool_settings){0};
    replace(overrides, json_object(), settings, &(struct error){0});
}

bool overrides_rebase(struct overrides *overrides, const struct pool_settings *from_file,
                      struct pool_settings *settings, struct error *error)
{
    fields_free(&pool_fields, &overrides->from_file);
    fields_overlay(&pool_fields, &overrides->from_file, from_file);
    overrides->from_file.core_size = from_file->core_size;
    overrides->from_file.max_size = from_file->max_size;
    json_t *kept = json_object();
    for (size_t i = 0; i < pool_fields.count; i++) {
        json_t *change = json_object_get(overrides->changes, pool_fields.fields[i].name);
        json_auto_t *said = change ? said_in_file(from_file, i) : NULL;
        if (json_equal(said, json_object_get(change, "file")))
            json_object_set(kept, pool_fields.fields[i].name, change);
    }
    if (replace(overrides, kept, settings, error))
        return true;
    overrides_reset(overrides, settings);
    return false;
}

bool overrides_set(struct overrides *overrides, const struct pool_settings *given,
                   struct pool_settings *settings, struct error *error)
{
    json_t *changes = json_object();
    json_object_update(changes, overrides->changes);
    for (size_t i = 0; i < pool_fields.count; i++)
        if (field_given(given, i))
            json_object_set_new(changes, pool_fields.fields[i].name,
                                json_pack("{so so}", "value", field_to_json(&pool_fields, i, given),
                                          "file", said_in_file(&overrides->from_file, i)));
    return replace(overrides, changes, settings, error);
}

void overrides_free(struct overrides *overrides)
{
    fields_free(&pool_fields, &overrides->from_file);
    json_decref(overrides->changes);
}
