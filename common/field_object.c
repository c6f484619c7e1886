/* Whole records as JSON objects, where a dotted name is a nested object: a "group". */
#include "common/field.h"

#include "common/json.h"
#include "common/text.h"

struct reader {
    const struct field_target *targets;
    size_t count;
    struct error *error;
};

bool field_is_group(const struct field_table *table, const char *name)
{
    size_t length = strlen(name);

    for (size_t i = 0; i < table->count; i++)
        if (strncmp(table->fields[i].name, name, length) == 0 &&
            table->fields[i].name[length] == '.')
            return true;
    return false;
}

/* Adds the keys directly inside `prefix`. Returns a field elsewhere that is called `key`. */
static const char *list_keys(const struct field_table *table, const char *prefix, const char *key,
                             struct buffer *keys)
{
    const char *misplaced = NULL, *previous = "";

    for (size_t i = 0; i < table->count; i++) {
        const char *name = table->fields[i].name, *dot = strrchr(name, '.');

        /* Of several, a job's own field is the likeliest. */
        if (text_same_word(dot ? dot + 1 : name, key) &&
            !(misplaced && text_starts_with(misplaced, "defaults.")))
            misplaced = name;
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        name += strlen(prefix);
        size_t length = strcspn(name, ".");

        if (strncmp(name, previous, length + 1) != 0) {
            buffer_append(keys, name, length);
            buffer_append(keys, "", 1);
        }
        previous = name;
    }
    return misplaced;
}

/* What other tools call a key comes before a likeness of letters. */
static const char *guess_key(const char *key, const struct buffer *keys)
{
    static const char *const synonyms[][2] = {{"cmd", "command"},
                                              {"workers", "max_size"},
                                              {"threads", "max_size"},
                                              {"dir", "cwd"},
                                              {"mailto", "mail"}};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(key, synonyms[i][0]) == 0)
            return text_nearest(synonyms[i][1], keys);
    return text_nearest(key, keys);
}

bool fields_unknown(const struct field_target *targets, size_t target_count, const char *prefix,
                    const char *key, struct error *error)
{
    AUTO_BUFFER struct buffer keys = {0};
    AUTO_BUFFER struct buffer list = {0};
    const char *misplaced = NULL;

    for (size_t i = 0; i < target_count; i++) {
        const char *found = list_keys(targets[i].table, prefix, key, &keys);

        misplaced = found ? found : misplaced;
    }
    const char *nearest = guess_key(key, &keys);

    if (misplaced || nearest)
        return error_set(error, ERROR_INVALID, "\"%s%.80s\"; did you mean \"%s%s\"?", prefix, key,
                         misplaced ? "" : prefix, misplaced ? misplaced : nearest);
    text_list(&list, &keys);
    return error_set(error, ERROR_INVALID, "\"%s%.80s\"; %s%s", prefix, key,
                     list.length > 0 ? "use " : "none is expected", buffer_text(&list));
}

static bool read_object(const struct reader *reader, const char *prefix, const json_t *object);

static bool read_member(const struct reader *reader, const char *prefix, const char *key,
                        const json_t *value)
{
    AUTO_FREE char *dotted = *prefix ? xasprintf("%s%s", prefix, key) : NULL;
    const char *name = dotted ? dotted : key;

    for (size_t i = 0; i < reader->count; i++) {
        const struct field_target *target = &reader->targets[i];
        int index = field_find(target->table, name);

        if (index >= 0)
            return field_read_json(target->table, (size_t)index, value, target->record,
                                   reader->error);
    }
    for (size_t i = 0; i < reader->count; i++) {
        if (!field_is_group(reader->targets[i].table, name))
            continue;
        AUTO_FREE char *inner = xasprintf("%s.", name);

        if (json_is_object(value) || json_is_null(value))
            return read_object(reader, inner, value);
        field_wrong_type(value, "an object", reader->error);
        return error_prefix(reader->error, "%s: ", name);
    }
    fields_unknown(reader->targets, reader->count, prefix, key, reader->error);
    return error_prefix(reader->error, "unknown field ");
}

static bool read_object(const struct reader *reader, const char *prefix, const json_t *object)
{
    const char *key;
    json_t *value;

    json_object_foreach (json_iterable(object), key, value) {
        if (!read_member(reader, prefix, key, value))
            return false;
    }
    return true;
}

bool fields_read(const json_t *object, const struct field_target *targets, size_t target_count,
                 struct error *error)
{
    if (object && !json_is_object(object) && !json_is_null(object))
        return field_wrong_type(object, "an object", error);
    if (!read_object(&(struct reader){targets, target_count, error}, "", object))
        return false;
    for (size_t t = 0; t < target_count; t++) {
        const struct field_table *table = targets[t].table;

        for (size_t i = 0; i < table->count; i++)
            if (table->fields[i].required && !field_given(targets[t].record, i))
                return error_set(error, ERROR_INVALID, "%s is required", table->fields[i].name);
    }
    return true;
}

void field_write(const struct field_table *table, size_t index, const void *record, json_t *object)
{
    const char *name = table->fields[index].name;

    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        AUTO_FREE char *key = xasprintf("%.*s", (int)(dot - name), name);
        json_t *group = json_object_get(object, key);

        if (!group) {
            group = xcheck(json_object());
            json_object_set_new_nocheck(object, key, group);
        }
        object = group;
    }
    json_object_set_new_nocheck(object, name, field_to_json(table, index, record));
}

void fields_write_given(const struct field_table *table, const void *record, json_t *object)
{
    for (size_t i = 0; i < table->count; i++)
        if (field_given(record, i))
            field_write(table, i, record, object);
}

void fields_write_all(const struct field_table *table, const void *record, json_t *object)
{
    for (size_t i = 0; i < table->count; i++)
        field_write(table, i, record, object);
}
