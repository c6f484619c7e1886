/* upload.append, upload.share and upload.keep */
#include <stdlib.h>

#include "daemon/api/connection_uploads.h"
#include "daemon/api/handlers.h"
#include "daemon/api/shared_memory.h"
#include "daemon/engine/uploads.h"
#include "daemon/engine/users.h"

static const struct field name_field = {"upload", FIELD_NAME, offsetof(struct param, text),
                                        .required = true};

static bool append(struct call *call, const char *name, const struct append_params *params,
                   struct error *error)
{
    const struct upload_path path = uploads_path(call->uid, name);
    struct part part = {0};
    return users_check_any_pool(call->uid, error) &&
           shared_memory_find_part(call->connection, SHARED_UPLOAD, params, &part, error) &&
           connection_uploads_add(call->connection, name, error) &&
           uploads_write(&path, params->offset, part.data, part.length, error) &&
           shared_memory_reply_offset(call, params, part);
}

bool upload_append(struct call *call, const json_t *params, struct error *error)
{
    struct append_params read = {0};
    struct param name = {.text = {0}};
    const struct field_target targets[] = {{&append_fields, &read},
                                           {&(struct field_table){&name_field, 1}, &name}};
    const bool ok = fields_read(params, targets, COUNT_OF(targets), error) &&
                    append(call, name.text.data, &read, error);
    fields_free(&append_fields, &read);
    buffer_free(&name.text);
    return ok;
}

bool upload_share(struct call *call, const json_t *params, struct error *error)
{
    return fields_read(params, NULL, 0, error) && users_check_any_pool(call->uid, error) &&
           shared_memory_reply(call, SHARED_UPLOAD);
}

struct flush {
    uv_work_t work;
    STAILQ_ENTRY(flush) link;
    struct call *call; /* NULL once it is withdrawn */
    struct upload_path path;
    int failure;
};

/* One at a time, so that a thread is free for the database's flush. */
static STAILQ_HEAD(, flush) flushes = STAILQ_HEAD_INITIALIZER(flushes);

static void run_flush(uv_work_t *work)
{
    struct flush *flush = CONTAINER_OF(work, struct flush, work);
    flush->failure = uploads_keep(&flush->path);
}

static void on_flushed(uv_work_t *work, UNUSED int status)
{
    AUTO_FREE struct flush *flush = CONTAINER_OF(work, struct flush, work);
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "cannot flush the job's stdin: %s",
              strerror(flush->failure));
    if (flush->failure) /* a second flush could pass, although the data is lost */
        uploads_discard(&flush->path);
    if (flush->call && flush->failure)
        call_fail(flush->call, &error);
    else if (flush->call)
        call_reply(flush->call, json_object());
    STAILQ_REMOVE_HEAD(&flushes, link);
    if (!STAILQ_EMPTY(&flushes))
        uv_queue_work(engine->loop, &STAILQ_FIRST(&flushes)->work, run_flush, on_flushed);
}

static void forget_call(void *state)
{
    ((struct flush *)state)->call = NULL;
}

bool upload_keep(struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!params_read_text(params, &name_field, &name, error))
        return false;
    const struct upload_path path = uploads_path(call->uid, name.data);
    if (!uploads_check_free(&path, error))
        return false;
    struct flush *flush = xcalloc(1, sizeof(*flush));
    *flush = (struct flush){.call = call, .path = path};
    call_own(call, flush, forget_call);
    if (STAILQ_EMPTY(&flushes))
        uv_queue_work(engine->loop, &flush->work, run_flush, on_flushed);
    STAILQ_INSERT_TAIL(&flushes, flush, link);
    return call_park(call, PARKED_READING, sizeof(*flush), error);
}
