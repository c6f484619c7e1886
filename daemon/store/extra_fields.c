#include "daemon/store/extra_fields.h"

#include "common/json.h"
#include "common/pool_fields.h"
#include "daemon/store/sql.h"

void extra_fields_encode(const struct job_spec *spec, size_t first, struct buffer *json)
{
    json_auto_t *object = NULL;
    for (size_t i = first; i < JOB_FIELD_COUNT; i++) {
        if (!field_given(spec, i))
            continue;
        object = object ? object : json_object();
        field_write(&job_fields, i, spec, object);
    }
    if (object)
        json_append(json, object);
}

/* Parsed once, since it is needed at every load. */
static const struct job_spec *default_spec(void)
{
    static struct pool_settings pool;
    static struct job_spec spec;
    if (!spec.pool.length) {
        fields_default(&pool_fields, &pool);
        fields_default(&job_fields, &spec);
        pool_settings_fill_job(&pool, &spec);
    }
    return &spec;
}

bool extra_fields_decode(const struct buffer *json, size_t first, struct job_spec *spec)
{
    for (size_t i = first; i < JOB_FIELD_COUNT; i++)
        field_reset(&job_fields, i, spec, default_spec());
    if (json->length == 0)
        return true;
    json_auto_t *object = json_loadb(json->data, json->length, 0, NULL);
    struct error error;
    return object && fields_read(object, &(struct field_target){&job_fields, spec}, 1, &error);
}

void extra_fields_register(struct store *store)
{
    for (size_t i = FIRST_EXTRA_FIELD; i < JOB_FIELD_COUNT; i++) {
        AUTO_FREE char *name = xasprintf("field:%s", job_fields.fields[i].name);
        if (!store_meta(store, name))
            store_set_meta(store, name, 1);
    }
}

bool extra_fields_find_unknown(struct store *store, struct buffer *name)
{
    sqlite3_stmt *row =
        sql_prepare(store, "SELECT substr(name, 7) FROM meta WHERE name GLOB 'field:*'", "");
    while (sql_step(store, row))
        if (field_find(&job_fields, sql_text(row, 0)) < 0)
            sql_bytes(row, 0, name);
    return name->length > 0;
}
