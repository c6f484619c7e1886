#include "daemon/engine/audit.h"

#include <stdlib.h>
#include <sys/param.h>

#include "common/env.h"
#include "common/json.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/engine/outbox.h"
#include "daemon/engine/users.h"
#include "daemon/engine/watch.h"
#include "daemon/store/batches.h"

#define TEXT_MOST 2048

struct audit_entry {
    struct effect effect;
    struct buffer message, fields; /* the first is empty once it is withdrawn */
};

static void (*send_to_journal)(const struct buffer *fields);

void audit_use_journal(void (*send)(const struct buffer *fields))
{
    send_to_journal = send;
}

static void add_field(struct buffer *fields, const char *name, const char *value)
{
    if (!*value)
        return;
    buffer_printf(fields, "%s=", name);
    text_escape(fields, value, strlen(value));
    buffer_append(fields, "", 1);
}

static void write_entry(struct effect *effect, const struct error *failure)
{
    struct audit_entry *entry = CONTAINER_OF(effect, struct audit_entry, effect);
    AUTO_BUFFER struct buffer fields = {0};
    if (!failure && entry->message.length && send_to_journal) {
        add_field(&fields, "MESSAGE", entry->message.data);
        buffer_append(&fields, entry->fields.data, entry->fields.length);
        send_to_journal(&fields);
    } else if (!failure && entry->message.length) {
        log_info("%s", entry->message.data);
    }
    buffer_free(&entry->message);
    buffer_free(&entry->fields);
    free(entry);
}

/* NULL if nothing is logged. */
static struct audit_entry *begin(const char *action)
{
    if (!engine->config->daemon.log_jobs)
        return NULL;
    struct audit_entry *entry = xcalloc(1, sizeof(*entry));
    entry->effect.fire = write_entry;
    outbox_add(&entry->effect);
    add_field(&entry->fields, "POOLD_ACTION", action);
    return entry;
}

static struct audit_entry *begin_of_job(const struct job *job, const char *action)
{
    struct audit_entry *entry = begin(action);
    if (!entry)
        return NULL;
    const struct batch *batch = store_batch(engine->store, job->batch);
    add_field(&entry->fields, "POOLD_BATCH", batch ? batch->name : "");
    env_add_number(&entry->fields, "POOLD_JOB_ID", job->id);
    add_field(&entry->fields, "POOLD_POOL", buffer_text(&job->spec.pool));
    add_field(&entry->fields, "POOLD_NAME", buffer_text(&job->spec.name));
    add_field(&entry->fields, "POOLD_USER", users_name(job->uid));
    buffer_printf(&entry->message, "job %lld of %s", (long long)job->id, users_name(job->uid));
    return entry;
}

static void add_actor(struct audit_entry *entry, int64_t actor)
{
    add_field(&entry->fields, "POOLD_ACTOR", users_name(actor));
    env_add_number(&entry->fields, "POOLD_ACTOR_UID", actor);
}

/* A copy without what may be secret, at any depth. */
static json_t *without_secrets(json_t *value)
{
    static const char *const secrets[] = {
        "env",        "base_env",     "stdin",       "notify",          "hooks",
        "worker.env", "hooks.before", "hooks.after", "defaults.notify", NULL};
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array(), *member;
    const char *key;
    json_object_foreach (value, key, member)
        json_object_set_new(copy, key,
                            text_is_one_of(key, secrets) ? json_string("(not logged)")
                                                         : without_secrets(member));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, without_secrets(json_array_get(value, i)));
    return copy;
}

static void append_json(struct buffer *message, const json_t *value)
{
    json_auto_t *shown = value ? without_secrets(json_iterable(value)) : NULL;
    AUTO_BUFFER struct buffer text = {0};
    if (!shown)
        return;
    json_append(&text, shown);
    buffer_printf(message, ": %.*s%s", TEXT_MOST, text.data, text.length > TEXT_MOST ? "..." : "");
}

void audit_submit(const struct job *job, bool scheduled)
{
    struct audit_entry *entry = begin_of_job(job, "submit");
    if (!entry)
        return;
    AUTO_BUFFER struct buffer words = {0};
    add_actor(entry, job->uid);
    add_field(&entry->fields, "POOLD_CWD", buffer_text(&job->spec.cwd));
    buffer_printf(&entry->message, " was submitted%s to pool %s", scheduled ? " by a schedule" : "",
                  buffer_text(&job->spec.pool));
    job_spec_words(&job->spec, &words);
    words.length = MIN(words.length, TEXT_MOST + 1);
    buffer_append(&words, "", words.data[words.length - 1] != '\0');
    json_auto_t *command = json_words(&words);
    append_json(&entry->message, command);
}

struct audit_entry *audit_change(const struct job *job, int64_t actor, const char *action,
                                 const json_t *details)
{
    struct audit_entry *entry = begin_of_job(job, action);
    if (!entry)
        return NULL;
    add_actor(entry, actor);
    buffer_printf(&entry->message, ": %s by %s", action, users_name(actor));
    append_json(&entry->message, details);
    return entry;
}

void audit_withdraw(struct audit_entry *entry)
{
    if (entry)
        buffer_free(&entry->message);
}

struct audit_entry *audit_request(int64_t actor, const char *method, const json_t *params)
{
    struct audit_entry *entry = begin(method);
    if (!entry)
        return NULL;
    const char *pool = json_string_value(json_object_get(params, "pool"));
    add_actor(entry, actor);
    add_field(&entry->fields, "POOLD_POOL", pool ? pool : "");
    buffer_printf(&entry->message, "%s asked for %s", users_name(actor), method);
    append_json(&entry->message, json_object_size(params) ? params : NULL);
    return entry;
}

static void on_job_changed(UNUSED struct watch *watch, const struct job *job, enum job_state from)
{
    const struct attempt *last = &job->latest;
    struct audit_entry *entry =
        state_is_final(job_state(job)) && from != job_state(job) ? begin_of_job(job, "end") : NULL;
    if (!entry)
        return;
    add_field(&entry->fields, "POOLD_STATE", state_name(job_state(job)));
    buffer_printf(&entry->message, " ended as %s", state_name(job_state(job)));
    if (last->started_at)
        buffer_printf(&entry->message, " after %s",
                      duration_format(MAX(last->finished_at - last->started_at, 0)).text);
    if (last->signal) {
        add_field(&entry->fields, "POOLD_SIGNAL", signal_format((int)last->signal).text);
        buffer_printf(&entry->message, ", by %s", signal_format((int)last->signal).text);
    } else if (last->exit_code >= 0) {
        env_add_number(&entry->fields, "POOLD_EXIT_CODE", last->exit_code);
        buffer_printf(&entry->message, ", with exit code %lld", (long long)last->exit_code);
    }
    if (last->reason.length)
        buffer_printf(&entry->message, ": %s", last->reason.data);
}

void audit_start(void)
{
    static struct watch ends = {.changed = on_job_changed};
    watch_add(&ends);
}
