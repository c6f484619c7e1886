#include "daemon/backend/slurm/listing.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/text.h"
#include "common/units.h"

#define STATUS_TIMED_OUT 124
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

bool listing_is(const struct listing *listing, const char *state)
{
    return strcmp(listing->state, state) == 0;
}

const struct cause *listing_cause(const struct listing *listing)
{
    static const struct cause causes[] = {
        {"CANCELLED", ENDING_CANCELLED, "it was cancelled in Slurm"},
        {"TIMEOUT", ENDING_TIMED_OUT, "it reached Slurm's time limit"},
        {"DEADLINE", ENDING_TIMED_OUT, "it reached its deadline in Slurm"},
        {"PREEMPTED", ENDING_INTERRUPTED, "Slurm preempted it"},
        {"OUT_OF_MEMORY", ENDING_NATURAL, "Slurm ended it for using too much memory"},
        {"NODE_FAIL", ENDING_LOST, "its node failed"},
        {"BOOT_FAIL", ENDING_LOST, "its node failed to boot"},
    };

    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (listing_is(listing, causes[i].state))
            return &causes[i];
    return NULL;
}

bool listing_has_ended(const struct listing *listing)
{
    return listing_cause(listing) || listing_is(listing, "COMPLETED") ||
           listing_is(listing, "FAILED");
}

bool listing_is_silent(const struct listing *listing)
{
    return listing_is(listing, "") || listing_is(listing, "REVOKED");
}

/* Slurm says INVALID of a job that is past its limit. */
int64_t listing_read_time_left(const char *text)
{
    int64_t days = 0, seconds = 0;

    if (!isdigit((unsigned char)*text))
        return strcmp(text, "INVALID") == 0 ? 0 : UNBOUNDED;
    for (int part = 0; part < 4 && isdigit((unsigned char)*text); part++) {
        char *end;
        const int64_t number = strtoll(text, &end, 10);

        if (*end == '-')
            days = MIN(number, INT32_MAX);
        else
            seconds = seconds * 60 + MIN(number, INT32_MAX);
        text = end + (*end != '\0');
    }
    return (days * 86400 + seconds) * 1000;
}

static bool mentions(const char *message, const char *const *signs)
{
    while (*signs && !strcasestr(message, *signs))
        signs++;
    return *signs != NULL;
}

/* A final refusal is of the request itself. The limits of accounts and QOS all end in one message,
 * but a line before it names the limit, and those on a single job have PerJob or the like there. */
enum refusal listing_judge_refusal(int status, const char *message)
{
    /* clang-format off */
    static const char *const unsure[] = {
        "Unable to contact", "timed out", "Zero Bytes", "Connection re", "Communication",
        "authentication", "standby mode", "Broken pipe", "not connected", NULL};
    static const char *const final[] = {
        "invalid partition", "No partition specified", "not permitted to use this partition",
        "Invalid account", "Invalid qos", "Invalid wckey", "Invalid license", "Invalid feature",
        "Invalid node name", "Invalid generic resource", "Invalid gres", "Invalid trackable",
        "specification invalid", "specification can not be satisfied", "More processors requested",
        "Requested node configuration", "nodes not in this partition", "time limit is invalid",
        "reservation is invalid", "Access denied to requested reservation", "dependency problem",
        "PerJob", "PerNode", "QOSMin", "unrecognized option", "is ambiguous", "an argument",
        "Invalid --", "Invalid numeric value", "mutually exclusive", NULL};
    /* clang-format on */

    if (mentions(message, unsure))
        return REFUSAL_UNSURE;
    if (status == STATUS_CANNOT_RUN || status == STATUS_NOT_FOUND || mentions(message, final))
        return REFUSAL_FINAL;
    return status <= 0 || status >= STATUS_TIMED_OUT ? REFUSAL_UNSURE : REFUSAL_PASSING;
}
