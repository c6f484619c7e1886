#include "common/json.h"
#include "common/units.h"
#include "tests/unit/run.h"

static void expect_line(json_t *value, const char *expected)
{
    AUTO_BUFFER struct buffer line = {0};

    json_append_line(&line, value);
    json_decref(value);
    ck_assert_int_eq(line.data[line.length - 1], '\n');
    line.data[line.length - 1] = '\0';
    ck_assert_str_eq(line.data, expected);
}

START_TEST(writes_values)
{
    expect_line(json_bytes(NULL, 0), "\"\"");
    expect_line(json_bytes("é\n", 3), "\"é\\n\"");
    expect_line(json_bytes("\xff", 1), "{\"base64\":\"/w==\"}");
    expect_line(json_bytes("a\0b", 3), "{\"base64\":\"YQBi\"}");
    expect_line(json_sentence(""), "null");
    expect_line(json_sentence("\xff"), "\"\\\\xff\"");
    expect_line(json_seconds(60000), "60");
    expect_line(json_seconds(100), "0.1");
    expect_line(json_seconds(DURATION_MAX - 1), "3153599999.999");
    expect_line(json_seconds(UNBOUNDED), "null");
    expect_line(json_time(0), "null");
}
END_TEST

START_TEST(writes_words_and_environments)
{
    static const char text[] = "A=1=2\0B=\0\xff=x\0C=\xff\0bare";
    AUTO_BUFFER struct buffer words = {0};

    expect_line(json_words(&words), "[]");
    buffer_set(&words, text, sizeof text);
    expect_line(json_env(&words), "{\"A\":\"1=2\",\"B\":\"\",\"C\":{\"base64\":\"/w==\"}}");
    buffer_set(&words, "a\0", 3);
    expect_line(json_words(&words), "[\"a\",\"\"]");
}
END_TEST

/* Also shows that our idea of UTF-8 is jansson's, which would refuse to write anything else. */
START_TEST(any_two_bytes_survive_the_wire)
{
    for (int i = 0; i < 0x10000; i++) {
        const char data[] = {(char)(i >> 8), (char)i, '\x80', '\x80'};
        size_t length = 2 + (size_t)i % 3;
        AUTO_BUFFER struct buffer line = {0};
        AUTO_BUFFER struct buffer back = {0};
        json_auto_t *sent = json_bytes(data, length);

        json_append_line(&line, sent);
        json_auto_t *received = json_loads(line.data, JSON_DECODE_ANY, NULL);

        if (!json_bytes_read(received, &back) || back.length != length ||
            memcmp(back.data, data, length) != 0)
            ck_abort_msg("%04x", (unsigned)i);
    }
}
END_TEST

static const char *const not_bytes[] = {
    "1",
    "null",
    "[]",
    "{}",
    "{\"base64\":1}",
    "{\"base64\":\"/w\"}",
    "{\"base64\":\"YQ!=\"}",
    "{\"base64\":\"YQ==\",\"x\":1}",
    "{\"base64\":\"YQ==\\u0000\"}",
};

START_TEST(refuses_what_is_not_bytes)
{
    json_auto_t *value = json_loads(not_bytes[_i], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    AUTO_BUFFER struct buffer out = {0};

    buffer_set_text(&out, "kept");
    ck_assert_ptr_nonnull(value);
    ck_assert(!json_bytes_read(value, &out));
    ck_assert_str_eq(out.data, "kept");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("json");
    TCase *tests = tcase_create("json");

    tcase_add_test(tests, writes_values);
    tcase_add_test(tests, writes_words_and_environments);
    tcase_add_test(tests, any_two_bytes_survive_the_wire);
    tcase_add_loop_test(tests, refuses_what_is_not_bytes, 0, COUNT_OF(not_bytes));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
