#include <sys/mman.h>

#include "daemon/worker/record.h"
#include "tests/unit/run.h"

static int written_record(void)
{
    struct record record = {.stage = RECORD_ENDED, .job = 7, .attempt = 2, .outcome.exit_code = 3};
    int fd = memfd_create("record", MFD_CLOEXEC);

    ck_assert(record_write(fd, &record));
    return fd;
}

START_TEST(a_change_to_any_byte_is_noticed)
{
    int fd = written_record();
    struct record sound, read_back;

    ck_assert_int_eq(record_read(fd, &sound), 0);
    ck_assert_int_eq(sound.outcome.exit_code, 3);
    for (size_t i = 0; i < sizeof sound; i++) {
        struct record damaged = sound;

        ((unsigned char *)&damaged)[i] ^= 0x10;
        ck_assert_int_eq(pwrite(fd, &damaged, sizeof damaged, 0), sizeof damaged);
        ck_assert_int_eq(record_read(fd, &read_back), -EBADMSG);
    }
}

START_TEST(a_short_or_zeroed_record_is_damaged)
{
    int fd = written_record();
    struct record record;

    ck_assert_int_eq(ftruncate(fd, 0), 0);
    ck_assert_int_eq(record_read(fd, &record), -EBADMSG);
    ck_assert_int_eq(ftruncate(fd, sizeof record), 0);
    ck_assert_int_eq(record_read(fd, &record), -EBADMSG);
}

START_TEST(a_failing_read_is_not_damage)
{
    ck_assert_int_eq(record_read(-1, &(struct record){0}), -EBADF);
}

int main(void)
{
    Suite *suite = suite_create("record");
    TCase *tests = tcase_create("checksum");

    tcase_add_test(tests, a_change_to_any_byte_is_noticed);
    tcase_add_test(tests, a_short_or_zeroed_record_is_damaged);
    tcase_add_test(tests, a_failing_read_is_not_damage);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
