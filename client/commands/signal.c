#include <ctype.h>
#include <signal.h>

#include "client/io/json.h"
#include "client/io/output.h"
#include "client/io/report.h"
#include "client/jobs/selector.h"

static struct signal_options {
    uint64_t given;
    int64_t signal;
} options;

static const struct field signal_fields[] = {
    {"signal", FIELD_SIGNAL, .offset = offsetof(struct signal_options, signal), .flag = 's',
     .help = "A name or a number (default: TERM)"},
};

/* -HUP and -9, as for kill(1). A bad one in capitals is refused as a signal, not as a flag. */
static bool is_dashed_signal(const char *word)
{
    int number;
    struct error error;
    return signal_parse(word + 1, &number, &error) || isdigit((unsigned char)word[1]) ||
           (isupper((unsigned char)word[1]) && word[2]);
}

/* The signal that an operand names, or 0. A bare number is a job's id. */
static int signal_named(const char *word)
{
    if ((word[0] != '-' && !isalpha((unsigned char)word[0])) || strcmp(word, SELECTOR_LAST) == 0)
        return 0;
    int number = 0;
    struct error error;
    if (!signal_parse(word + (word[0] == '-'), &number, &error))
        report_die_of(&error);
    return number;
}

static int signal_run(struct invocation *invocation)
{
    int leading = invocation->operand_count ? signal_named(invocation->operands[0]) : 0;
    int trailing = invocation->operand_count > 1
                       ? signal_named(invocation->operands[invocation->operand_count - 1])
                       : 0;
    if ((leading != 0) + (trailing != 0) + (options.given != 0) > 1)
        report_die(EX_USAGE, "signal takes one signal, but two were given");
    int named = leading ? leading : trailing;
    int number = named ? named : options.given ? (int)options.signal : SIGTERM;
    invocation->operand_count -= trailing != 0;

    json_t *params = selector_require(invocation, leading ? 1 : 0);
    json_set_int(params, "signal", number);
    json_auto_t *result = rpc_call(invocation->conn, "job.signal", params, RESEND_NEVER);
    json_int_t count = json_get_int(result, "count");
    if (invocation->json)
        output_json(result);
    else if (count == 0)
        report_note("no running job matches");
    else
        report_note("sent %s to %lld job%s", signal_format(number).text, count,
                    report_plural(count));
    return 0;
}

const struct command command_signal = {
    .name = "signal",
    .topic = TOPIC_RUNNING,
    ANY_OPERANDS("[NAME | -NAME] SELECTOR"),
    .summary = "Send a signal to running jobs",
    .details = SELECTOR_HELP,
    .examples = "poolctl signal HUP 7\n"
                "poolctl signal -STOP --pool build\n"
                "poolctl signal -s USR1 --name indexer\n",
    .groups = {OPTION_GROUP("Options", signal_fields, &options), &selector_group},
    .is_operand = is_dashed_signal,
    .acts_on = "running",
    .run = signal_run,
};
