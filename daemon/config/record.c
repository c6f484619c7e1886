#include "daemon/config/record.h"

struct reader {
    const struct field_target *targets;
    struct record_places *places;
    size_t count;
    struct problems *errors;
};

/* The field of a record that a value is read into. */
struct destination {
    const struct field_target *target;
    size_t index;
    const struct field *field;
    struct problems *errors;
};

static bool is_nothing(const struct node *node)
{
    return node->kind == NODE_EMPTY || node->kind == NODE_NULL;
}

bool record_expect_map(const struct node *node, const char *name, struct problems *errors)
{
    if (node->kind == NODE_LIST)
        problems_add(errors, node->place, "%s: expected \"key: value\" lines, not a list", name);
    else if (node->kind == NODE_TEXT)
        problems_add(errors, node->place, "%s: expected \"key: value\" lines, not \"%.80s\"", name,
                     node->text);
    return node->kind == NODE_MAP;
}

static bool expect_scalar(const struct destination *into, const struct node *node)
{
    if (node->kind != NODE_LIST && node->kind != NODE_MAP)
        return true;
    problems_add(into->errors, node->place,
                 "%s: expected one value, not a %s; if it is text, it needs quotes",
                 into->field->name, node->kind == NODE_LIST ? "list" : "mapping");
    return false;
}

static void store(const struct destination *into, const char *text, struct place place)
{
    struct error error;

    if (!field_read_text(into->target->table, into->index, text, into->target->record, &error))
        problems_add(into->errors, place, "%s", error.message);
}

static void read_env(const struct destination *into, const struct node *map)
{
    if (!record_expect_map(map, into->field->name, into->errors))
        return;
    for (size_t i = 0; i < map->count; i++) {
        const struct node *key = map->entries[i].key, *value = map->entries[i].value;
        AUTO_FREE char *word = xasprintf("%s=%s", key->text, value->text);

        if (strchr(key->text, '='))
            problems_add(into->errors, key->place,
                         "%s: \"%.80s\" is not a variable's name; write NAME: value",
                         into->field->name, key->text);
        else if (expect_scalar(into, value))
            store(into, word, key->place);
    }
}

static void read_words(const struct destination *into, const struct node *list)
{
    if (list->kind != NODE_LIST) {
        problems_add(into->errors, list->place, "%s: expected a list, as in [a, b]",
                     into->field->name);
        return;
    }
    if (into->field->type == FIELD_LIST)
        store(into, "", list->place); /* [] is given too */
    for (size_t i = 0; i < list->count; i++) {
        const struct node *item = list->entries[i].value;

        if (expect_scalar(into, item))
            store(into, item->text, item->place);
    }
}

static void read_field(const struct destination *into, const struct node *value)
{
    const enum field_type type = into->field->type;

    if (value->kind == NODE_NULL && into->field->unbounded)
        store(into, "none", value->place);
    else if (is_nothing(value))
        return;
    else if (type == FIELD_ENV || (type == FIELD_COUNTS && value->kind == NODE_MAP))
        read_env(into, value);
    else if (type == FIELD_WORDS || type == FIELD_REFS ||
             ((type == FIELD_COUNTS || type == FIELD_LIST) && value->kind == NODE_LIST))
        read_words(into, value);
    else if (expect_scalar(into, value))
        store(into, value->text, value->place);
}

static void read_map(const struct reader *reader, const struct node *map, const char *name,
                     const char *prefix);

static void read_entry(const struct reader *reader, const char *prefix, const struct entry *entry)
{
    AUTO_FREE char *name = xasprintf("%s%s", prefix, entry->key->text);
    struct error error;

    for (size_t i = 0; i < reader->count; i++) {
        const struct field_target *target = &reader->targets[i];
        int index = field_find(target->table, name);

        if (index >= 0) {
            struct destination into = {target, (size_t)index, &target->table->fields[index],
                                       reader->errors};
            struct place *place = &reader->places[i].of[index];

            /* Once as "worker.nice", and once as "nice" under "worker". */
            if (place->line > 0)
                problems_add(reader->errors, entry->key->place,
                             "duplicate key \"%s\"; the first is on line %zu", name, place->line);
            *place = entry->value->place;
            read_field(&into, entry->value);
            return;
        }
        if (field_is_group(target->table, name)) {
            AUTO_FREE char *inner = xasprintf("%s.", name);

            read_map(reader, entry->value, name, inner);
            return;
        }
    }
    fields_unknown(reader->targets, reader->count, prefix, entry->key->text, &error);
    problems_add(reader->errors, entry->key->place, "unknown key %s", error.message);
}

static void read_map(const struct reader *reader, const struct node *map, const char *name,
                     const char *prefix)
{
    if (!record_expect_map(map, name, reader->errors))
        return;
    for (size_t i = 0; i < map->count; i++)
        read_entry(reader, prefix, &map->entries[i]);
}

void record_read(const struct node *map, const char *name, const struct field_target *targets,
                 struct record_places *places, size_t target_count, struct problems *errors)
{
    memset(places, 0, target_count * sizeof *places);
    read_map(&(struct reader){targets, places, target_count, errors}, map, name, "");
}
