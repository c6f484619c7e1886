#include <stdlib.h>

#include "common/clock.h"
#include "common/json.h"
#include "common/process.h"
#include "daemon/api/handlers.h"
#include "daemon/api/receipt.h"
#include "daemon/api/record.h"
#include "daemon/engine/amend.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/users.h"

#define PAGE_BATCHES 500

static json_t *describe(int64_t id)
{
    const struct batch *batch = store_batch(engine->store, id);
    if (!batch)
        return json_null();
    int64_t by_state[STATE_COUNT];
    const json_int_t pruned = batches_count(batch, by_state);
    json_int_t total = 0;
    json_t *counts = json_object();
    for (enum job_state state = 0; state < STATE_COUNT; state++) {
        total += by_state[state];
        json_object_set_new(counts, state_name(state), json_integer(by_state[state]));
    }
    json_t *result =
        json_pack("{ss so so so so sb sI sI}", "name", batch->name, "user",
                  json_sentence(users_name(batch->uid)), "created_at", json_time(batch->created_at),
                  "limit", integer_or_null(batch->limit), "halt", integer_or_null(batch->halt),
                  "halted", batches_is_halted(batch), "total", total, "pruned", pruned);
    json_object_update_new(
        result, json_pack("{ss? so so}", "rate", batch->rate ? rate_format(batch->rate).text : NULL,
                          "asked_memory_bytes", integer_or_null(batch->asked_memory),
                          "peak_memory_bytes", integer_or_null(batch->peak_memory)));
    json_object_set_new(result, "halt_percent", integer_or_null(batch->halt_percent));
    json_object_update_new(result, counts);
    struct notice_spec wishes = {0};
    store_batch_get_notices(engine->store, id, &wishes);
    fields_write_all(&notice_fields, &wishes, result);
    fields_free(&notice_fields, &wishes);
    json_object_set_new(result, "notices", record_of_notices((struct subject){SUBJECT_BATCH, id}));
    return result;
}

struct open_params {
    uint64_t given;
    struct buffer name;
    int64_t append, feeding;
    struct batch_rules rules;
    struct notice_spec notices;
};

static const struct field open_fields[] = {
    {"name", FIELD_LABEL, offsetof(struct open_params, name), .required = true},
    {"append", FIELD_BOOL, .offset = offsetof(struct open_params, append)},
    {"feeding", FIELD_BOOL, .offset = offsetof(struct open_params, feeding)},
    {"limit", FIELD_INT, offsetof(struct open_params, rules.limit), .min = 1},
    {"halt", FIELD_INT, offsetof(struct open_params, rules.halt), .min = 1},
    {"halt_percent", FIELD_INT, offsetof(struct open_params, rules.halt_percent), .min = 1,
     .max = 100},
    {"rate", FIELD_RATE, offsetof(struct open_params, rules.rate), .unbounded = true},
};
static const struct field_table open_table = FIELD_TABLE(open_fields);

/* By its process and not its connection, which a restart would end. */
static void note_feeder(int64_t id, pid_t pid)
{
    struct batch *batch = store_batch_edit(engine->store, id);
    if (!batch)
        return;
    batch->feeder = pid;
    batch->feeder_ticks = pid > 0 ? (int64_t)process_start_ticks(pid) : 0;
}

static bool open_batch(struct call *call, const struct open_params *params,
                       const struct receipt *receipt, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (receipt_recall(call, receipt, &text))
        return call_reply_text(call, &text);
    int64_t id = 0;
    if (params->rules.halt && params->rules.halt_percent)
        return error_set(error, ERROR_INVALID, "give halt or halt_percent, and not both");
    if (!params->append && !field_check_name(params->name.data, error))
        return error_prefix(error, "name: ");
    if (params->append && !batches_find(call->uid, params->name.data, &id, error))
        return false;
    if (!id && !batches_check_room(call->uid, error))
        return false;
    id = id ? id : store_batch_open(engine->store, call->uid, params->name.data, clock_wall_ms());
    amend_batch(id, params->rules);
    if (params->notices.given)
        store_batch_set_notices(engine->store, id, &params->notices);
    if (params->feeding)
        note_feeder(id, call->connection->pid);
    json_auto_t *result = describe(id);
    json_append(&text, result);
    receipt_keep(call, receipt, &text);
    return call_reply_text(call, &text);
}

bool batch_open(struct call *call, const json_t *params, struct error *error)
{
    struct open_params read = {0};
    struct receipt receipt = {0};
    const struct field_target targets[] = {
        {&open_table, &read}, {&notice_fields, &read.notices}, {&receipt_fields, &receipt}};
    const bool ok = fields_read(params, targets, COUNT_OF(targets), error) &&
                    receipt_check(&receipt, error) && users_check_any_pool(call->uid, error) &&
                    open_batch(call, &read, &receipt, error);
    fields_free(&notice_fields, &read.notices);
    fields_free(&open_table, &read);
    fields_free(&receipt_fields, &receipt);
    return ok;
}

bool batch_get(struct call *call, const json_t *params, struct error *error)
{
    const int64_t id = params_read_batch(call, params, error);
    return id && call_reply(call, describe(id));
}

bool batch_list(struct call *call, const json_t *params, struct error *error)
{
    AUTO_BUFFER struct buffer cursor = {0};
    if (!params_read_text(params, PARAM("cursor", FIELD_LABEL, ), &cursor, error))
        return false;
    int64_t id = strtoll(buffer_text(&cursor), NULL, 10);
    json_t *batches = json_array();
    while (json_array_size(batches) < PAGE_BATCHES &&
           (id = store_batch_next(engine->store, users_scope(call->uid), id)))
        json_array_append_new(batches, describe(id));
    return call_reply(call, json_pack("{so so?}", "batches", batches, "cursor",
                                      id ? json_sprintf("%lld", (long long)id) : NULL));
}
