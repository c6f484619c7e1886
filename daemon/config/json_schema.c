#include "daemon/config/json_schema.h"

#include <ctype.h>

#include "common/counts.h"
#include "common/limits.h"
#include "common/schedule_fields.h"
#include "daemon/config/config.h"
#include "daemon/config/resources.h"

#define NUMBER " *([0-9]+\\.?[0-9]*|[0-9]*\\.[0-9]+) *"
#define TIME_UNIT                                                                                  \
    "(ms|msec|(milli)?seconds?|s|secs?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)"
#define SIZE_UNIT "(b|bytes?|[kmgtp]i?b?|eib?)"

/* JSON Schema has no flag for ignoring case. Letters in the expression must be in lower case. */
static json_t *caseless(const char *expression)
{
    AUTO_BUFFER struct buffer pattern = {0};
    bool in_class = false;
    for (const char *at = expression; *at; at++) {
        in_class = *at == '[' || (in_class && *at != ']');
        if (islower((unsigned char)*at))
            buffer_printf(&pattern, in_class ? "%c%c" : "[%c%c]", *at, toupper(*at));
        else
            buffer_append(&pattern, at, 1);
    }
    return json_pack("{ss ss++}", "type", "string", "pattern", "^(", buffer_text(&pattern), ")$");
}

static json_t *reference(const char *name)
{
    return json_pack("{ss+}", "$ref", "#/definitions/", name);
}

static void append_spelling(struct buffer *expression, const char *word)
{
    for (const char *at = word; *at; at++)
        buffer_printf(expression, *at == '-' ? "[_%c]" : "%c", tolower((unsigned char)*at));
}

/* The enum is what an editor offers; the pattern lets the other spellings pass. */
static void add_choices(json_t *forms, const struct field *field)
{
    AUTO_BUFFER struct buffer expression = {0};
    json_t *names = json_array();
    for (const char *const *choice = field->choices; *choice; choice++) {
        json_array_append_new(names, json_string(*choice));
        buffer_printf(&expression, "%s", choice == field->choices ? "" : "|");
        append_spelling(&expression, *choice);
    }
    for (const struct field_alias *alias = field->aliases; alias && alias->name; alias++) {
        buffer_printf(&expression, "|(.+\\.)?");
        append_spelling(&expression, alias->name);
    }
    json_array_append_new(forms, json_pack("{so}", "enum", names));
    json_array_append_new(forms, caseless(buffer_text(&expression)));
}

static json_t *number_form(const struct field *field)
{
    const bool seconds = field->type == FIELD_DURATION || field->type == FIELD_AMOUNT;
    const int64_t most = field->type == FIELD_AMOUNT ? AMOUNT_MAX : DURATION_MAX;
    json_t *form = json_pack("{ss}", "type", seconds ? "number" : "integer");
    const int64_t bounds[] = {field->min, seconds && !field->max ? most : field->max};
    for (size_t i = 0; i < (bounds[1] ? 2 : 1); i++)
        json_object_set_new(form, i ? "maximum" : "minimum",
                            seconds ? json_real((double)bounds[i] / 1000)
                                    : json_integer(bounds[i]));
    return form;
}

static json_t *field_schema(const struct field *field)
{
    static const char *const definitions[FIELD_JSON + 1] = {
        [FIELD_BOOL] = "boolean",  [FIELD_INT] = "digits",    [FIELD_DURATION] = "duration",
        [FIELD_SIZE] = "size",     [FIELD_NAME] = "name",     [FIELD_WORDS] = "words",
        [FIELD_ENV] = "env",       [FIELD_AMOUNT] = "amount", [FIELD_RATE] = "rate",
        [FIELD_COUNTS] = "counts", [FIELD_LIST] = "text",
    };
    json_t *forms = json_array();
    if (field->type == FIELD_INT || field->type == FIELD_DURATION || field->type == FIELD_SIZE ||
        field->type == FIELD_AMOUNT)
        json_array_append_new(forms, number_form(field));
    if (field->type == FIELD_LIST)
        json_array_append_new(forms, reference("words"));
    if (field->type == FIELD_CHOICE)
        add_choices(forms, field);
    else
        json_array_append_new(
            forms, reference(definitions[field->type] ? definitions[field->type] : "text"));
    if (field->automatic)
        json_array_append_new(forms, caseless("auto"));
    if (field->unbounded)
        json_array_append_new(forms, reference("unbounded"));
    json_array_append_new(forms, json_pack("{ss}", "type", "null"));
    return json_pack("{ss* ss* so}", "description", field->help, "default", field->fallback,
                     "anyOf", forms);
}

static json_t *mapping_new(void)
{
    return json_pack("{s[ss] sb s{}}", "type", "object", "null", "additionalProperties", false,
                     "properties");
}

static void mapping_add(json_t *mapping, const char *name, json_t *schema)
{
    json_t *properties = json_object_get(mapping, "properties");
    const size_t length = strcspn(name, ".");
    if (!name[length]) {
        json_object_set_new(properties, name, schema);
        return;
    }
    AUTO_FREE char *group = xasprintf("%.*s", (int)length, name);
    if (!json_object_get(properties, group))
        json_object_set_new(properties, group, mapping_new());
    mapping_add(json_object_get(properties, group), name + length + 1, schema);
}

/* Returns the mapping. Fields with any of the tags in `left_out` are not added. */
static json_t *with_fields(json_t *mapping, const struct field_table *table, unsigned left_out)
{
    for (size_t i = 0; i < table->count; i++)
        if (!(table->fields[i].tags & left_out))
            mapping_add(mapping, table->fields[i].name, field_schema(&table->fields[i]));
    return mapping;
}

static json_t *by_name(json_t *each)
{
    return json_pack("{s[ss] so so}", "type", "object", "null", "propertyNames", reference("name"),
                     "additionalProperties", each);
}

static json_t *definitions_new(void)
{
    json_t *all = json_object();
    json_object_set_new(all, "text",
                        json_pack("{s[ssss]}", "type", "string", "number", "boolean", "null"));
    json_object_set_new(all, "words",
                        json_pack("{ss so}", "type", "array", "items", reference("text")));
    json_object_set_new(
        all, "env",
        json_pack("{ss so}", "type", "object", "additionalProperties", reference("text")));
    json_object_set_new(all, "name",
                        json_pack("{s[ss] ss si}", "type", "string", "number", "pattern",
                                  "^[A-Za-z0-9_][A-Za-z0-9_.-]*$", "maxLength", LIMIT_NAME_BYTES));
    json_object_set_new(
        all, "boolean",
        json_pack("{s[{ss} o]}", "anyOf", "type", "boolean", caseless("true|false|yes|no|on|off")));
    json_object_set_new(all, "digits", caseless("[+-]?[0-9]+"));
    json_object_set_new(all, "duration", caseless(NUMBER "|(" NUMBER TIME_UNIT ")+ *"));
    json_object_set_new(all, "size", caseless(NUMBER SIZE_UNIT "? *"));
    json_object_set_new(all, "amount", caseless(NUMBER));
    json_object_set_new(all, "rate", caseless(NUMBER "/ *" TIME_UNIT));
    json_object_set_new(all, "counts",
                        json_pack("{s[ooo]}", "anyOf", reference("text"), reference("words"),
                                  by_name(field_schema(&count_field))));
    json_object_set_new(all, "unbounded", caseless("none|unbounded|unlimited|null"));
    return all;
}

static json_t *resources_schema(void)
{
    json_t *resources = with_fields(mapping_new(), &resource_fields, 0);
    json_object_update_new(resources, by_name(field_schema(&count_field)));
    const json_t *gpus = json_object_get(json_object_get(resources, "properties"), "gpus");
    json_array_append_new(json_object_get(gpus, "anyOf"), reference("words"));
    return resources;
}

json_t *json_schema_build(void)
{
    json_t *schema =
        json_pack("{ss ss s{s{}}}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                  "poold.yaml", "patternProperties", "^x-");
    json_object_update_new(schema, mapping_new());
    mapping_add(schema, "daemon", with_fields(mapping_new(), &daemon_fields, 0));
    mapping_add(schema, "resources", resources_schema());
    mapping_add(schema, "pools", by_name(with_fields(mapping_new(), &pool_fields, 0)));
    json_t *schedule = with_fields(mapping_new(), &schedule_fields, 0);
    mapping_add(schema, "schedules", by_name(with_fields(schedule, &job_fields, TAG_UNSCHEDULED)));
    json_object_set_new(schema, "definitions", definitions_new());
    return schema;
}
