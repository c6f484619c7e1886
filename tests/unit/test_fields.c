#include "common/job_fields.h"
#include "common/limits.h"
#include "common/pool_fields.h"
#include "tests/unit/run.h"

/* JSON with ' for ". */
static json_t *load(const char *text)
{
    AUTO_FREE char *quoted = xstrdup(text);

    for (char *at = quoted; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(quoted, JSON_ALLOW_NUL, NULL);

    ck_assert_ptr_nonnull(value);
    return value;
}

static bool read_into(const struct field_table *table, void *record, const char *text,
                      struct error *error)
{
    json_auto_t *object = load(text);

    return fields_read(object, &(struct field_target){table, record}, 1, error);
}

static const char *const bad_jobs[][2] = {
    {"{'timout':1}", "unknown field \"timout\"; did you mean \"timeout\"?"},
    {"{'timeout':0}", "timeout: 0 is out of range; use 1ms to 36500d, or none for no limit"},
    {"{'timeout':'0s'}", "timeout: 0s is out of range; use 1ms to 36500d, or none for no limit"},
    {"{'kill_grace':-0.0001}", "kill_grace: -0.0001 is out of range; use 0s to 36500d"},
    {"{'kill_grace':1e300}", "kill_grace: 1e+300 is out of range; use 0s to 36500d"},
    {"{'timeout':'1s\\u0000'}", "timeout: cannot hold a NUL byte"},
    {"{'retries':5.5}", "retries: 5.5 is not a whole number"},
    {"{'retries':'5'}", "retries: expected a whole number, not a string"},
    {"{'priority':2147483648}",
     "priority: 2147483648 is out of range; use -2147483648 to 2147483647"},
    {"{'requeue':1}", "requeue: expected true or false, not a number"},
    {"{'umask':'8'}", "umask: \"8\" is not a umask; use octal, from 000 to 777"},
    {"{'argv':'ls'}", "argv: expected an array of strings, not a string"},
    {"{'argv':['a',1]}", "argv: item 2: expected a string, not a number"},
    {"{'argv':[{'base64':'AA=='}]}", "argv: item 1: cannot hold a NUL byte"},
    {"{'env':{'A':1}}", "env: A: expected a string, not a number"},
    {"{'env':{'A=B':''}}", "env: \"A=B\" is not a variable's name; use one without ="},
    {"{'name':''}", "name: cannot be empty"},
    {"{'pool':'../x'}",
     "pool: \"../x\" is not a name; use 1 to 64 letters, digits, _ . and -, not led by . or -"},
    {"{}", "a job needs argv or command"},
    {"{'argv':['a'],'command':'b'}", "a job takes argv or command, not both"},
    {"{'argv':[]}", "argv: the first item must name a program"},
    {"{'argv':['a'],'args':['b']}", "args: goes only with command; add them to argv"},
    {"{'command':'a','cwd':'src'}",
     "cwd: \"src\" is not an absolute path, nor one that begins with ~/"},
};

START_TEST(names_what_is_wrong_with_a_job)
{
    struct job_spec spec = {0};
    struct error error;

    ck_assert(!read_into(&job_fields, &spec, bad_jobs[_i][0], &error) ||
              !job_spec_check(&spec, &error));
    ck_assert_str_eq(error.message, bad_jobs[_i][1]);
    ck_assert_int_eq(error.reason, ERROR_INVALID);
    fields_free(&job_fields, &spec);
}
END_TEST

START_TEST(a_job_survives_a_copy_and_json)
{
    const char *text = "{'command':'-x','args':['',{'base64':'/w=='}],'env':{'A':'='},'umask':63,"
                       "'stdin':{'base64':'AA=='},'timeout':null,'kill_grace':0.25,'priority':-3}";
    static const char expected[] = "/bin/sh\0-c\0--\0-x\0sh\0\0\xff";
    struct job_spec spec = {0}, copy = {0};
    struct error error;
    json_auto_t *sent = load(text), *written = json_object();
    AUTO_BUFFER struct buffer words = {0};

    ck_assert(read_into(&job_fields, &spec, text, &error));
    fields_overlay(&job_fields, &copy, &spec);
    fields_free(&job_fields, &spec);
    fields_default(&job_fields, &copy);
    ck_assert_str_eq(copy.pool.data, "default");
    fields_write_given(&job_fields, &copy, written);
    ck_assert(json_equal(sent, written));
    job_spec_words(&copy, &words);
    ck_assert_uint_eq(words.length, sizeof expected);
    ck_assert_mem_eq(words.data, expected, sizeof expected);
    fields_free(&job_fields, &copy);
}
END_TEST

START_TEST(a_failure_leaves_the_record_alone)
{
    struct job_spec spec = {0};
    struct error error;

    ck_assert(field_read_text(&job_fields, JOB_ENV, "A=1", &spec, &error));
    ck_assert(field_read_text(&job_fields, JOB_REQUEUE, "YES", &spec, &error));
    ck_assert(!field_read_text(&job_fields, JOB_ENV, "B", &spec, &error));
    ck_assert(!field_read_text(&job_fields, JOB_REQUEUE, "flase", &spec, &error));
    ck_assert(!field_read_text(&job_fields, JOB_RETRIES, "99999999999999999999", &spec, &error));
    ck_assert(!read_into(&job_fields, &spec, "{'env':{'B':'2','C':3}}", &error));
    ck_assert(spec.requeue == 1 && spec.env.length == 4 && !field_given(&spec, JOB_RETRIES));
    ck_assert_str_eq(spec.env.data, "A=1");
    fields_free(&job_fields, &spec);
}
END_TEST

START_TEST(stdin_has_a_limit)
{
    struct job_spec spec = {0};
    struct error error;
    AUTO_FREE char *zeros = xcalloc(LIMIT_STDIN_BYTES + 1, 1);
    json_auto_t *fits = json_stringn(zeros, LIMIT_STDIN_BYTES);
    json_auto_t *too_large = json_stringn(zeros, LIMIT_STDIN_BYTES + 1);

    ck_assert(field_read_json(&job_fields, JOB_STDIN, fits, &spec, &error));
    ck_assert(!field_read_json(&job_fields, JOB_STDIN, too_large, &spec, &error));
    ck_assert_int_eq(error.reason, ERROR_TOO_LARGE);
    fields_free(&job_fields, &spec);
}
END_TEST

/* What is given, and some of what it resolves to. */
static const char *const pools[][2] = {
    {"{'core_size':3}",
     "{'core_size':3,'max_size':3,'queue':'priority','queue_capacity':null,'keep_alive':60}"},
    {"{'max_size':5.0}", "{'core_size':5,'max_size':5}"},
    {"{'core_size':0}", "{'core_size':0,'max_size':1}"},
    {"{'queue_capacity':0}", "{'queue':'direct'}"},
    {"{'queue':'SynchronousQueue'}", "{'queue':'direct','queue_capacity':0}"},
    {"{'queue':'java.util.concurrent.ArrayBlockingQueue'}", "{'queue':'fifo'}"},
    {"{'rejection':'ThreadPoolExecutor.CallerRunsPolicy'}", "{'rejection':'caller-runs'}"},
    {"{'rejection':'DISCARD_OLDEST'}", "{'rejection':'discard-oldest'}"},
    {"{'core_timeout':true,'keep_alive':0}", "{'core_timeout':true,'keep_alive':0}"},
    {"{'hooks':{'after':'x'}}", "{'hooks':{'before':null,'after':'x','timeout':60}}"},
};

START_TEST(resolves_pools)
{
    struct pool_settings settings = {0};
    struct error error;
    enum pool_field culprit;
    json_auto_t *expected = load(pools[_i][1]), *written = json_object();
    const char *key;
    json_t *value;

    ck_assert(read_into(&pool_fields, &settings, pools[_i][0], &error));
    ck_assert(pool_settings_resolve(&settings, &culprit, &error));
    fields_write_all(&pool_fields, &settings, written);
    json_object_foreach (expected, key, value)
        ck_assert_msg(json_equal(value, json_object_get(written, key)), "%s", key);
    fields_free(&pool_fields, &settings);
}
END_TEST

START_TEST(a_table_may_pass_64_fields)
{
    enum { COUNT = 130 };
    struct wide {
        uint64_t given[FIELD_GIVEN_WORDS(COUNT)];
        int64_t values[COUNT];
    } record = {0};
    struct field fields[COUNT];
    const struct field_table table = FIELD_TABLE(fields);
    struct error error;

    for (size_t i = 0; i < COUNT; i++)
        fields[i] = (struct field){"n", FIELD_INT,
                                   .offset = offsetof(struct wide, values) + i * sizeof(int64_t)};
    ck_assert(field_read_text(&table, 64, "7", &record, &error));
    ck_assert(field_read_text(&table, 129, "8", &record, &error));
    ck_assert(field_given(&record, 129) && !field_given(&record, 0) && !field_given(&record, 65));
    field_clear_given(&record, 64);
    ck_assert_uint_eq(fields_count_given(&table, &record), 1);
    fields_free(&table, &record);
    ck_assert_uint_eq(fields_count_given(&table, &record), 0);
}
END_TEST

START_TEST(a_pool_fills_in_what_a_job_leaves_open)
{
    struct pool_settings pool = {0};
    struct job_spec spec = {0};
    struct error error;

    ck_assert(read_into(&pool_fields, &pool, "{'defaults':{'retries':2,'timeout':5}}", &error));
    ck_assert(read_into(&job_fields, &spec, "{'timeout':1}", &error));
    fields_default(&pool_fields, &pool);
    pool_settings_fill_job(&pool, &spec);
    ck_assert(spec.timeout == 1000 && spec.retries == 2 && spec.kill_grace == 10000);
    ck_assert(field_given(&spec, JOB_RETRIES) && !field_given(&spec, JOB_KILL_GRACE));
}
END_TEST

START_TEST(tables_are_complete_and_in_order)
{
    const struct field_table *tables[] = {&job_fields, &pool_fields};

    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (size_t i = 0; i < tables[t]->count; i++) {
            const struct field *field = &tables[t]->fields[i];

            ck_assert_ptr_nonnull(field->help);
            ck_assert_int_eq(field_find(tables[t], field->name), (int)i);
            ck_assert(i == 0 || field->offset > field[-1].offset);
        }
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("fields");
    TCase *tests = tcase_create("fields");

    tcase_add_loop_test(tests, names_what_is_wrong_with_a_job, 0, COUNT_OF(bad_jobs));
    tcase_add_test(tests, a_job_survives_a_copy_and_json);
    tcase_add_test(tests, a_failure_leaves_the_record_alone);
    tcase_add_test(tests, stdin_has_a_limit);
    tcase_add_loop_test(tests, resolves_pools, 0, COUNT_OF(pools));
    tcase_add_test(tests, a_table_may_pass_64_fields);
    tcase_add_test(tests, a_pool_fills_in_what_a_job_leaves_open);
    tcase_add_test(tests, tables_are_complete_and_in_order);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
