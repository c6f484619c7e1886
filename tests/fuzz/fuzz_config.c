/* The input is a config file. It gives settings that make sense, or else errors safe to print. */
#include <string.h>

#include "common/json.h"
#include "common/limits.h"
#include "common/text.h"
#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"

static void check_lines(const struct buffer *lines)
{
    assert(text_is_utf8(buffer_text(lines), lines->length));
    assert(lines->length == 0 || lines->data[lines->length - 1] == '\n');
    for (size_t i = 0; i < lines->length; i++)
        assert(lines->data[i] == '\n' || (unsigned char)lines->data[i] >= ' ');
}

/* Live changes are stored as JSON, so whatever a file can say must come back from it. */
static void check_pool(const struct pool_settings *settings)
{
    assert(settings->core_size >= 0 && settings->core_size <= settings->max_size);
    assert(settings->max_size >= 1 && settings->max_size <= LIMIT_WORKERS);
    struct pool_settings copy = {0};
    struct error error;
    for (size_t i = 0; i < pool_fields.count; i++) {
        if (!field_given(settings, i))
            continue;
        json_auto_t *value = field_to_json(&pool_fields, i, settings);
        const bool read = field_read_json(&pool_fields, i, value, &copy, &error);
        json_auto_t *again = field_to_json(&pool_fields, i, &copy);
        assert(read && json_equal(value, again));
    }
    fields_free(&pool_fields, &copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config_report report = {0};
    struct config *config = config_parse("poold.yaml", (const char *)data, size, &report);
    assert(!config == (report.errors.length > 0));
    check_lines(&report.errors);
    check_lines(&report.warnings);
    int defaults = 0;
    for (size_t i = 0; config && i < config->pool_count; i++) {
        defaults += strcmp(config->pools[i].name, "default") == 0;
        check_pool(&config->pools[i].settings);
    }
    assert(!config || defaults == 1);
    config_free(config);
    config_report_free(&report);
    return 0;
}
