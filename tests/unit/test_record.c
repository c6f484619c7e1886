#include <sys/mman.h>

#include "daemon/backend/local/worker_files.h"
#include "tests/unit/run.h"

static int written_record(void)
{
    struct record record = {{.job = 7, .attempt = 2}, RECORD_ENDED, .outcome.exit_code = 3};
    int fd = memfd_create("record", MFD_CLOEXEC);

    ck_assert(record_write(fd, &record));
    return fd;
}

START_TEST(a_change_to_any_byte_is_noticed)
{
    int fd = written_record();
    struct record record;
    char sound[RECORD_BYTES];

    ck_assert_int_eq(worker_files_read_record(fd, 0, &record), 0);
    ck_assert_int_eq(record.outcome.exit_code, 3);
    ck_assert_int_eq(pread(fd, sound, sizeof sound, 0), sizeof sound);
    const size_t used = sizeof record.header + record.header.length + sizeof(uint64_t);
    for (size_t i = 0; i < used; i++) {
        sound[i] ^= 0x10;
        ck_assert_int_eq(pwrite(fd, sound, sizeof sound, 0), sizeof sound);
        ck_assert_int_eq(worker_files_read_record(fd, 0, &record), -EBADMSG);
        sound[i] ^= 0x10;
    }
}

START_TEST(a_short_or_zeroed_record_is_damaged)
{
    int fd = written_record();
    struct record record;

    ck_assert_int_eq(ftruncate(fd, 0), 0);
    ck_assert_int_eq(worker_files_read_record(fd, 0, &record), -EBADMSG);
    ck_assert_int_eq(ftruncate(fd, RECORD_BYTES), 0);
    ck_assert_int_eq(worker_files_read_record(fd, 0, &record), -EBADMSG);
}

START_TEST(a_failing_read_is_not_damage)
{
    ck_assert_int_eq(worker_files_read_record(-1, 0, &(struct record){0}), -EBADF);
}

START_TEST(an_attempt_is_found_at_any_position_and_not_ruled_out_past_damage)
{
    int fd = written_record();
    struct record record;

    for (uint32_t position = 1; position < RECORD_POSITIONS; position++)
        ck_assert(record_write(fd, &(struct record){{.job = 100 + position, .attempt = 1},
                                                    RECORD_ENDED,
                                                    .position = position}));
    ck_assert_int_eq(worker_files_find_record(fd, 99, 1, &record), 0);
    ck_assert(!record_is_about(&record, 99, 1));
    ck_assert_int_eq(pwrite(fd, (char[RECORD_BYTES]){0}, RECORD_BYTES, RECORD_BYTES), RECORD_BYTES);
    ck_assert_int_eq(worker_files_find_record(fd, 99, 1, &record), -EBADMSG);
    ck_assert_int_eq(worker_files_find_record(fd, 165, 1, &record), 0);
    ck_assert_int_eq(record.position, 65);
}

int main(void)
{
    Suite *suite = suite_create("record");
    TCase *tests = tcase_create("checksum");

    tcase_add_test(tests, a_change_to_any_byte_is_noticed);
    tcase_add_test(tests, a_short_or_zeroed_record_is_damaged);
    tcase_add_test(tests, a_failing_read_is_not_damage);
    tcase_add_test(tests, an_attempt_is_found_at_any_position_and_not_ruled_out_past_damage);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
