/* The input is what a poll of the Slurm spool prints. The job's user can write all of it, and a
 * root daemon reads it: whatever it says, the outcome must be one that can be stored and shown. */
#include <signal.h>
#include <string.h>

#include "common/buffer.h"
#include "daemon/backend/slurm/report.h"
#include "tests/fuzz/fuzz.h"

static void check_outcome(const struct outcome *outcome)
{
    assert(outcome->ending >= ENDING_NATURAL && outcome->ending <= ENDING_LOST);
    assert(outcome->exit_code >= -1 && outcome->exit_code <= 255);
    assert(outcome->signal >= 0 && outcome->signal < NSIG);
    assert(outcome->finished_at >= 0);
    assert(memchr(outcome->reason, '\0', sizeof(outcome->reason)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct listing listings[] = {
        {0}, {.id = 7, .state = "COMPLETED"}, {.id = 7, .state = "OUT_OF_MEMORY"}};
    AUTO_BUFFER struct buffer text = {0};
    struct report report;
    buffer_append(&text, data, size);
    if (!report_parse(buffer_text(&text), &report))
        return 0;
    assert(report.sizes[STREAM_STDOUT] >= 0 && report.sizes[STREAM_STDERR] >= 0);
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        const struct outcome outcome = report_judge(&report, &listings[i]);
        check_outcome(&outcome);
    }
    return 0;
}
