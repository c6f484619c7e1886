/* job.submit */
#include <stdlib.h>

#include "daemon/api/methods.h"
#include "daemon/api/submit_call.h"

struct single {
    struct submit_call submit;
    struct job_spec spec;
};

static void release(struct engine *engine, void *state)
{
    (void)engine;
    struct single *single = state;
    submit_call_free(&single->submit);
    fields_free(&job_fields, &single->spec);
    free(single);
}

static json_t *describe(const struct submit_call *submit, const struct admission *admission)
{
    static const char *const outcomes[] = {[VERDICT_ACCEPTED] = "accepted",
                                           [VERDICT_DISCARDED] = "discarded",
                                           [VERDICT_CALLER_RUNS] = "caller-runs"};
    json_t *result = json_pack("{sI ss s[o*]}", "id", (json_int_t)admission->id, "outcome",
                               outcomes[admission->verdict], "evicted",
                               admission->evicted ? json_integer(admission->evicted) : NULL);
    if (admission->existing)
        json_object_set_new(result, "existing", json_true());
    if (admission->shut_down)
        json_object_set_new(result, "shut_down", json_true());
    if (admission->verdict == VERDICT_CALLER_RUNS)
        json_object_set_new(result, "run", submit_call_instructions(submit, admission->id));
    return result;
}

static bool take(struct submit_call *submit, struct taking *taking, struct error *error)
{
    const struct single *single = CONTAINER_OF(submit, struct single, submit);
    const struct submission submission = submit_call_submission(submit, &single->spec);
    struct admission admission;
    if (!submit_job(submit->call->engine, &submission, &admission, error))
        return false;
    if (admission.verdict != VERDICT_BLOCKED)
        *taking = (struct taking){describe(submit, &admission), .has_job = true};
    return true;
}

bool job_submit(struct call *call, const json_t *params, struct error *error)
{
    struct single *single = xcalloc(1, sizeof(*single));
    struct submit_call *submit = &single->submit;
    *submit = (struct submit_call){.call = call, .take = take};
    call_own(call, single, release);
    const struct field_target targets[] = {{&job_fields, &single->spec},
                                           {&submit_option_fields, &submit->options},
                                           {&receipt_fields, &submit->receipt}};
    if (!fields_read(params, targets, COUNT_OF(targets), error) ||
        !job_spec_check(&single->spec, error) || !receipt_check(&submit->receipt, error))
        return false;
    fields_default(&job_fields, &single->spec);
    return submit_call_run(submit, sizeof(*single) + fields_bytes(&job_fields, &single->spec),
                           error);
}
