/* With a `first` of 0, every job field stands in for an extra one, so every type is tried. */
#include "daemon/store/extra_fields.h"
#include "tests/unit/run.h"

static bool decode(const char *text, struct job_spec *spec)
{
    AUTO_BUFFER struct buffer json = {0};

    buffer_set_text(&json, text);
    return extra_fields_decode(&json, 0, spec);
}

START_TEST(what_was_given_comes_back)
{
    static const char *const texts[JOB_FIELD_COUNT] = {
        [JOB_ARGS] = "\xff",     [JOB_POOL] = "gpu",       [JOB_UMASK] = "077",
        [JOB_ENV] = "A==",       [JOB_STDIN] = "",         [JOB_PRIORITY] = "-3",
        [JOB_TIMEOUT] = "none",  [JOB_KILL_GRACE] = "1ms", [JOB_MAX_OUTPUT] = "3TiB",
        [JOB_REQUEUE] = "false", [JOB_AFTER] = "4,@b",     [JOB_AT] = "2040-03-01T09:00:00.250Z",
    };
    struct job_spec spec = {0}, loaded = {0};
    struct error error;
    AUTO_BUFFER struct buffer json = {0};
    AUTO_BUFFER struct buffer again = {0};

    for (size_t i = 0; i < JOB_FIELD_COUNT; i++)
        ck_assert(!texts[i] || field_read_text(&job_fields, i, texts[i], &spec, &error));
    extra_fields_encode(&spec, 0, &json);
    ck_assert(extra_fields_decode(&json, 0, &loaded));
    extra_fields_encode(&loaded, 0, &again);
    ck_assert_str_eq(again.data, json.data);
    ck_assert_mem_eq(loaded.given, spec.given, sizeof spec.given);
    ck_assert(loaded.at == spec.at && loaded.kill_grace == 1 && loaded.timeout == UNBOUNDED);
    ck_assert(buffer_equal(&loaded.args, &spec.args) && buffer_equal(&loaded.env, &spec.env));
    fields_free(&job_fields, &spec);
    fields_free(&job_fields, &loaded);
}
END_TEST

START_TEST(what_was_not_stored_has_its_default_and_takes_no_room)
{
    struct job_spec spec = {0};
    AUTO_BUFFER struct buffer json = {0};

    ck_assert(decode("{\"pool\":\"gpu\",\"name\":\"earlier load\",\"kill_grace\":1}", &spec));
    ck_assert(decode("", &spec));
    ck_assert_str_eq(spec.pool.data, DEFAULT_POOL);
    ck_assert(spec.name.length == 0 && spec.kill_grace == 10000 && spec.umask == 022);
    extra_fields_encode(&spec, 0, &json);
    ck_assert_uint_eq(json.length, 0);
    fields_free(&job_fields, &spec);
}
END_TEST

START_TEST(damage_is_noticed)
{
    struct job_spec spec = {0};

    ck_assert(!decode("{\"retries\":", &spec));
    ck_assert(!decode("{\"retries\":[]}", &spec));
    ck_assert(!decode("{\"no_such_field\":1}", &spec));
    fields_free(&job_fields, &spec);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("extra_fields");
    TCase *tests = tcase_create("extra_fields");

    tcase_add_test(tests, what_was_given_comes_back);
    tcase_add_test(tests, what_was_not_stored_has_its_default_and_takes_no_room);
    tcase_add_test(tests, damage_is_noticed);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
