#include "client/bulk/bulk.h"
#include "client/bulk/submit_file.h"
#include "client/io/report.h"
#include "client/submit/submission.h"
#include "client/submit/submit_one.h"

static struct submit_options {
    uint64_t given;
    struct buffer file;
} options;

static const struct field submit_fields[] = {
    {"file", FIELD_BYTES, .offset = offsetof(struct submit_options, file), .value_name = "FILE",
     .help = "Submit the jobs in this file, or - for stdin: JSON Lines, or an array"},
};

static int submit_run(struct invocation *invocation)
{
    if (options.given)
        return submit_file(invocation, buffer_text(&options.file));
    if (bulk_flags->given)
        report_die(EX_USAGE, "--jobs, --halt, --rate, --append and --block go only with --file");
    return submit_one(invocation, submission_read(invocation), NULL);
}

const struct command command_submit = {
    .name = "submit",
    .topic = TOPIC_EVERYDAY,
    ANY_OPERANDS(SUBMISSION_OPERANDS " | --file FILE"),
    .summary = "Queue a job and print its id",
    .details =
        SUBMISSION_HELP "With --file the options are defaults, and the jobs make a new batch.\n",
    .examples = "poolctl submit gzip -9 big.log\n"
                "poolctl submit -p build -n docs --timeout 10m --retries 2 make html\n"
                "poolctl submit -c 'sort \"$1\" | uniq -c >counts' words.txt\n"
                "git diff | poolctl submit -i mail -s Changes root\n"
                "poolctl submit --after @zip ./report.sh\n"
                "poolctl submit --file nightly.jsonl --retries 2\n",
    .groups = {&submission_job_group, &submission_env_group,
               OPTION_GROUP("Many jobs", submit_fields, &options), &bulk_group},
    .takes_command = true,
    .uploads_stdin = true,
    .run = submit_run,
};
