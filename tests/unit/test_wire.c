/* The golden bytes stand for workers that are still running: never edit them, only add more. They
 * are those of a little-endian machine. */
#include <sys/mman.h>

#include "daemon/backend/local/codec.h"
#include "tests/unit/run.h"

#define JOB_7_ATTEMPT_2 "0700000000000000 0200000000000000 "

/* Each field is its tag, its length and its bytes. */
#define RECORD_FIELDS                                                                              \
    "01000000 01000000 02 "                                                                        \
    "02000000 02000000 d204 "                                                                      \
    "03000000 02000000 d304 "                                                                      \
    "04000000 01000000 63 "                                                                        \
    "05000000 01000000 03 "                                                                        \
    "06000000 04000000 ffffffff "                                                                  \
    "07000000 01000000 0f "                                                                        \
    "08000000 01000000 01 "                                                                        \
    "09000000 05000000 0000000001 "                                                                \
    "0a000000 01000000 0a "                                                                        \
    "0b000000 02000000 0010 "                                                                      \
    "0c000000 11000000 0100000000000000 0200000000000000 03 "                                      \
    "0d000000 11000000 0400000000000000 0500000000000000 06 "                                      \
    "0e000000 03000000 776879 "

#define V1_OUTCOME                                                                                 \
    "03000000 ffffffff 0f000000 01000000 0000000001000000 0a00000000000000 0010000000000000 "      \
    "0100000000000000 0200000000000000 0300000000000000 "                                          \
    "0400000000000000 0500000000000000 0600000000000000 776879 *509 "

static const char *const golden_records[] = {
    "01000000 02000000 " JOB_7_ATTEMPT_2 "d2040000 d3040000 6300000000000000 " V1_OUTCOME
    "6a18199ae6b270ee",
    "0200 0000 aa000000 " JOB_7_ATTEMPT_2 RECORD_FIELDS "8e85175e4591249a *822",
};
static const char *const golden_hellos[] = {
    "0100 0500 d2040000 " JOB_7_ATTEMPT_2 V1_OUTCOME,
    "0200 0500 aa000000 " JOB_7_ATTEMPT_2 RECORD_FIELDS,
};
static const char *const golden_stops[] = {
    "0100 0200 03000000 " JOB_7_ATTEMPT_2,
    "0200 0200 09000000 " JOB_7_ATTEMPT_2 "01000000 01000000 03",
};

static const struct record full_record = {
    .header = {.job = 7, .attempt = 2},
    .stage = RECORD_ENDED,
    .worker = 1234,
    .leader = 1235,
    .leader_ticks = 99,
    .outcome = {.ending = ENDING_CANCELLED,
                .exit_code = -1,
                .signal = 15,
                .measured = 1,
                .finished_at = INT64_C(1) << 32,
                .cpu_us = 10,
                .max_rss_bytes = 4096,
                .streams = {{1, 2, 3}, {4, 5, 6}},
                .reason = "why"},
};

/* Pairs of hex digits, and *N for N zeros. */
static struct buffer bytes_of(const char *text)
{
    struct buffer bytes = {0};

    while (*(text += strspn(text, " "))) {
        const bool zeros = *text == '*';
        const size_t count = zeros ? strtoul(text + 1, NULL, 10) : 1;
        const char byte = (char)(zeros ? 0 : strtol((char[]){text[0], text[1], 0}, NULL, 16));

        for (size_t i = 0; i < count; i++)
            buffer_append(&bytes, &byte, 1);
        text += zeros ? strcspn(text, " ") : 2;
    }
    return bytes;
}

static void check_bytes(const struct buffer *found, const char *golden)
{
    AUTO_BUFFER struct buffer expected = bytes_of(golden);

    ck_assert_uint_eq(found->length, expected.length);
    ck_assert_mem_eq(found->data, expected.data, expected.length);
}

static void check_result(const struct record *record)
{
    ck_assert_int_eq(record->header.job, 7);
    ck_assert_int_eq(record->header.attempt, 2);
    ck_assert_int_eq(record->worker, 1234);
    ck_assert_mem_eq(&record->outcome, &full_record.outcome, sizeof record->outcome);
}

static ssize_t decode(const char *text, struct record *message)
{
    AUTO_BUFFER struct buffer bytes = bytes_of(text);

    return codec_decode_message(&bytes, message);
}

START_TEST(a_record_of_each_version_is_read)
{
    AUTO_BUFFER struct buffer bytes = bytes_of(golden_records[_i]);
    struct record record;

    ck_assert(codec_decode_record(&bytes, &record));
    check_result(&record);
    ck_assert(record.stage == RECORD_ENDED && record.leader == 1235 && record.leader_ticks == 99);
    bytes.data[50] ^= 1;
    ck_assert(!codec_decode_record(&bytes, &record));
}

START_TEST(a_message_of_each_version_is_read_once_it_is_whole)
{
    AUTO_BUFFER struct buffer bytes = bytes_of(golden_hellos[_i]);
    struct record message;

    for (struct buffer part = {.data = bytes.data}; part.length < bytes.length; part.length++)
        ck_assert_int_eq(codec_decode_message(&part, &message), 0);
    const ssize_t size = (ssize_t)bytes.length;
    buffer_append(&bytes, "next", 4);
    ck_assert_int_eq(codec_decode_message(&bytes, &message), size);
    ck_assert(message.header.version == _i + 1 && message.header.type == MESSAGE_HELLO);
    check_result(&message);
}

START_TEST(a_stop_is_written_in_each_version)
{
    AUTO_BUFFER struct buffer bytes = codec_encode_control(
        (uint16_t)(_i + 1), (struct control){MESSAGE_STOP, .value = ENDING_CANCELLED},
        &(struct claim){.job = 7, .attempt = 2});

    check_bytes(&bytes, golden_stops[_i]);
}

START_TEST(an_adopt_is_always_of_version_1)
{
    AUTO_BUFFER struct buffer bytes =
        codec_encode_control(WIRE_VERSION, (struct control){.type = MESSAGE_ADOPT},
                             &(struct claim){.job = 7, .attempt = 2});

    check_bytes(&bytes, "0100 0400 00000000 " JOB_7_ATTEMPT_2);
}

START_TEST(the_record_is_written_as_it_was)
{
    AUTO_CLOSE int fd = memfd_create("record", MFD_CLOEXEC);
    char page[4096];

    ck_assert(record_write(fd, &full_record));
    ck_assert_int_eq(pread(fd, page, sizeof page, 0), RECORD_BYTES);
    check_bytes(&(struct buffer){.data = page, .length = 1024}, golden_records[1]);
}

START_TEST(a_run_request_is_read_and_written_as_it_was)
{
    static const char golden[] =
        "0200 0100 42000000 " JOB_7_ATTEMPT_2 "02000000 04000000 6c730000 " /* words */
        "03000000 02000000 2f00 "                                           /* cwd */
        "08000000 05000000 413d310000 "                                     /* pool_env */
        "0b000000 02000000 e803 "                                           /* timeout */
        "0f000000 01000000 12 "                                             /* umask */
        "15000000 04000000 fbffffff " /* nice */;
    AUTO_BUFFER struct buffer bytes = bytes_of(golden);
    struct request run;
    char again[256];

    ck_assert(wire_decode(&request_format, &bytes, &run));
    ck_assert(run.header.type == MESSAGE_RUN && run.words.length == 3 && run.input.length == 0);
    ck_assert_str_eq(run.words.data, "ls");
    ck_assert_str_eq(run.cwd.data, "/");
    ck_assert_str_eq(run.pool_env.data, "A=1");
    ck_assert(run.command.timeout == 1000 && run.command.umask == 022 && run.nice == -5);
    const size_t size = wire_encode(&request_format, &run, again, sizeof again);
    check_bytes(&(struct buffer){.data = again, .length = size}, golden);
}

START_TEST(unknown_tags_are_skipped_and_missing_ones_are_zero)
{
    struct record message;

    ck_assert_int_gt(decode("0200 0600 25000000 " JOB_7_ATTEMPT_2 "e7030000 03000000 aabbcc "
                            "06000000 01000000 03 00000000 01000000 ff ffffffff 00000000",
                            &message),
                     0);
    ck_assert_mem_eq(&message.outcome, &(struct outcome){.exit_code = 3}, sizeof message.outcome);
}

START_TEST(a_value_that_has_grown_is_cut_to_its_member)
{
    struct record message;

    ck_assert_int_gt(decode("0200 0600 10000000 " JOB_7_ATTEMPT_2
                            "06000000 08000000 03000000ffffffff",
                            &message),
                     0);
    ck_assert_mem_eq(&message.outcome, &(struct outcome){.exit_code = 3}, sizeof message.outcome);
}

START_TEST(a_malformed_message_is_refused)
{
    AUTO_BUFFER struct buffer unended =
        bytes_of("0200 0100 09000000 " JOB_7_ATTEMPT_2 "03000000 01000000 2f");
    struct record message;

    ck_assert_int_eq(decode("0200 0600 04000000 " JOB_7_ATTEMPT_2 "06000000", &message), -1);
    ck_assert_int_eq(
        decode("0200 0600 09000000 " JOB_7_ATTEMPT_2 "06000000 02000000 0303", &message), -1);
    ck_assert_int_eq(decode("0300 0600 00000000 " JOB_7_ATTEMPT_2, &message), -1);
    ck_assert(!wire_decode(&request_format, &unended, &(struct request){0}));
}

int main(void)
{
    Suite *suite = suite_create("wire");
    TCase *tests = tcase_create("formats");

    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return EXIT_SUCCESS;
    tcase_add_loop_test(tests, a_record_of_each_version_is_read, 0, WIRE_VERSION);
    tcase_add_loop_test(tests, a_message_of_each_version_is_read_once_it_is_whole, 0, WIRE_VERSION);
    tcase_add_loop_test(tests, a_stop_is_written_in_each_version, 0, WIRE_VERSION);
    tcase_add_test(tests, an_adopt_is_always_of_version_1);
    tcase_add_test(tests, the_record_is_written_as_it_was);
    tcase_add_test(tests, a_run_request_is_read_and_written_as_it_was);
    tcase_add_test(tests, unknown_tags_are_skipped_and_missing_ones_are_zero);
    tcase_add_test(tests, a_value_that_has_grown_is_cut_to_its_member);
    tcase_add_test(tests, a_malformed_message_is_refused);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
