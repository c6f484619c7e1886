/* job.keep */
#include "daemon/api/handlers.h"
#include "daemon/engine/batches.h"
#include "daemon/engine/users.h"

struct keep_params {
    uint64_t given;
    int64_t first, last;
    struct buffer batch;
};

#define AT(member) offsetof(struct keep_params, member)

static const struct field fields[] = {
    {"first", FIELD_INT, AT(first), .required = true},
    {"last", FIELD_INT, .offset = AT(last)},
    {"batch", FIELD_LABEL, .offset = AT(batch)},
};

bool job_keep(struct call *call, const json_t *params, struct error *error)
{
    struct keep_params read = {.last = INT64_MAX};
    const bool good = PARAMS_READ(params, fields, &read, error);
    AUTO_BUFFER struct buffer name = read.batch;
    int64_t batch = 0;
    if (!good || (name.length && !(batch = batches_require(call->uid, name.data, error))))
        return false;
    struct retention_pin *pin = &call->connection->pin;
    retention_unpin(pin);
    *pin = (struct retention_pin){
        .ids = {read.first, read.last}, .uid = users_scope(call->uid), .batch = batch};
    retention_pin(pin);
    return call_reply(call, json_object());
}
