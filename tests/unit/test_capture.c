#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/capture.h"
#include "common/limits.h"
#include "common/log_files.h"
#include "common/units.h"
#include "tests/unit/run.h"
#include "tests/unit/scratch.h"

#define TAIL OUTPUT_TAIL_BYTES

static const struct log_name name = {1234, 1, STREAM_STDOUT};

static const struct {
    int64_t length, limit;
    struct stream_total total;
} cases[] = {
    {0, 10, {0, 0, 0}},
    {10, 10, {10, 0, 0}},
    {11, 10, {11, 0, 0}},
    {10 + TAIL, 10, {10 + TAIL, 0, 0}},
    {11 + TAIL, 10, {10 + TAIL, 1, 10}},
    {1000000, 0, {TAIL, 1000000 - TAIL, 0}},
    {3000000, 1234567, {1234567 + TAIL, 3000000 - 1234567 - TAIL, 1234567}},
    {3000000, UNBOUNDED, {3000000, 0, 0}},
};

static char byte_at(int64_t offset)
{
    return (char)(offset % 251);
}

static int open_log(void *context, enum stream stream)
{
    (void)context;
    (void)stream;
    return log_file_create(name);
}

static size_t keep(void *context, enum stream stream, const char *data, size_t length)
{
    AUTO_CLOSE int fd = log_file_open_write(name);
    ssize_t written = write(fd, data, length);

    (void)context;
    (void)stream;
    return written > 0 ? (size_t)written : 0;
}

static const struct tree_host hosts[] = {{.open_log = open_log}, {.keep = keep}};

/* The writer stays open, and the last piece is left for capture_drain() to find. */
static struct stream_total capture_bytes(const struct tree_host *host, int64_t length,
                                         int64_t limit)
{
    int ends[2];
    char piece[9973];

    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    struct capture capture = capture_begin(host, STREAM_STDOUT, ends[0], limit);
    for (int64_t sent = 0, read = 0; sent < length;) {
        int64_t size = MIN(length - sent, (int64_t)sizeof piece);

        while (read < sent)
            read += (int64_t)capture_pump(&capture);
        for (int64_t i = 0; i < size; i++)
            piece[i] = byte_at(sent++);
        ck_assert_int_eq(write(ends[1], piece, (size_t)size), size);
    }
    capture_drain(&capture);
    return capture_end(&capture);
}

static void check_log(struct stream_total total, struct stream_total expected)
{
    int64_t wrong = 0;

    ck_assert_int_eq(total.kept, expected.kept);
    ck_assert_int_eq(total.dropped, expected.dropped);
    ck_assert_int_eq(total.cut_at, expected.cut_at);
    ck_assert_int_eq(log_file_size(name), total.kept);
    AUTO_CLOSE int fd = log_file_open_read(name);
    AUTO_FREE char *data = xcalloc((size_t)total.kept + 1, 1);
    ck_assert_int_eq(read(fd, data, (size_t)total.kept), total.kept ? total.kept : -1);
    for (int64_t i = 0; i < total.kept; i++)
        wrong += data[i] != byte_at(i < total.cut_at ? i : i + total.dropped);
    ck_assert_int_eq(wrong, 0);
}

START_TEST(the_start_and_the_tail_are_kept)
{
    int i = _i / 2;

    check_log(capture_bytes(&hosts[_i % 2], cases[i].length, cases[i].limit), cases[i].total);
}

START_TEST(a_failing_write_cuts_the_stream)
{
    signal(SIGXFSZ, SIG_IGN);
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}), 0);
    check_log(capture_bytes(&hosts[_i], 500000, UNBOUNDED),
              (struct stream_total){100000, 400000, 100000});
}

START_TEST(a_log_can_be_made_after_its_folder_is_pruned)
{
    close(log_file_create(name));
    log_file_remove(name);
    ck_assert_int_eq(access("logs/1", F_OK), -1);
    check_log(capture_bytes(&hosts[0], 5, UNBOUNDED), (struct stream_total){5, 0, 0});
}

int main(void)
{
    Suite *suite = suite_create("capture");
    TCase *tests = tcase_create("cap");

    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_loop_test(tests, the_start_and_the_tail_are_kept, 0, 2 * COUNT_OF(cases));
    tcase_add_loop_test(tests, a_failing_write_cuts_the_stream, 0, COUNT_OF(hosts));
    tcase_add_test(tests, a_log_can_be_made_after_its_folder_is_pruned);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
