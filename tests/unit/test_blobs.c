/* Blobs' reference counts, whose changes are gathered until the commit. */
#include "daemon/store/internal.h"
#include "tests/unit/run.h"
#include "tests/unit/scratch.h"

START_TEST(a_blob_that_is_put_again_outlives_its_earlier_release)
{
    struct error error;
    struct store *store = store_open(".", &error);
    AUTO_BUFFER struct buffer data = {0}, kept = {0}, freed = {0};
    buffer_set_text(&data, "output");
    const int64_t first = blob_put(store, &data);
    blob_use(store, first, 1);
    ck_assert(store_commit(store, &error));

    blob_use(store, first, -1);
    const int64_t again = blob_put(store, &data);
    blob_use(store, again + STORE_BLOB_DELTAS, 1); /* which takes its place among the changes */
    blob_use(store, again, 1);
    ck_assert(store_commit(store, &error));
    blob_get(store, again, &kept);
    ck_assert_str_eq(buffer_text(&kept), "output");

    blob_use(store, again, -1);
    store_set_meta(store, "other", 1); /* a release alone opens no transaction */
    ck_assert(store_commit(store, &error));
    blob_get(store, again, &freed);
    ck_assert_uint_eq(freed.length, 0);
    store_close(store);
}

int main(void)
{
    Suite *suite = suite_create("blobs");
    TCase *tests = tcase_create("blobs");
    tcase_add_checked_fixture(tests, scratch_enter, scratch_leave);
    tcase_add_test(tests, a_blob_that_is_put_again_outlives_its_earlier_release);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
