/* The input is the report in a folder of the Slurm spool. The job's user can write all of it, and a
 * root daemon reads it: whatever it says, the outcome must be one that can be stored and shown. The
 * same bytes stand for the time left that squeue prints. */
#include <signal.h>
#include <string.h>

#include "common/buffer.h"
#include "daemon/backend/slurm/report.h"
#include "tests/fuzz/fuzz.h"

static void check_outcome(const struct outcome *outcome)
{
    assert(outcome->ending >= ENDING_NATURAL && outcome->ending <= ENDING_OVER_MEMORY);
    assert(outcome->exit_code >= -1 && outcome->exit_code <= 255);
    assert(outcome->signal >= 0 && outcome->signal < NSIG);
    assert(outcome->finished_at >= 0 && outcome->cpu_us >= 0 && outcome->peak_memory >= 0);
    assert(memchr(outcome->reason, '\0', sizeof(outcome->reason)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct listing listings[] = {
        {0}, {.id = 7, .state = "COMPLETED"}, {.id = 7, .state = "OUT_OF_MEMORY"}};
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, data, size);
    struct visit_result visit = {.claimant = (int64_t)size % 4, .report = text};
    memcpy(visit.sizes, data, MIN(size, sizeof(visit.sizes)));
    const struct report report = report_read(&visit);
    assert(report.sizes[STREAM_STDOUT] >= 0 && report.sizes[STREAM_STDERR] >= 0);
    for (size_t i = 0; i < 2 * COUNT_OF(listings); i++) {
        const struct outcome outcome = report_judge(&report, &listings[i / 2], i % 2);
        check_outcome(&outcome);
    }
    assert(listing_read_time_left(buffer_text(&text)) >= 0);
    return 0;
}
