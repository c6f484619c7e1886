/* The input is given to each parser of units. What it takes is in range, and can be written back.
 */
#include <stdlib.h>
#include <string.h>

#include "common/counts.h"
#include "common/units.h"
#include "tests/fuzz/fuzz.h"

typedef bool parser(const char *text, int64_t *amount, struct error *error);

static void check_amount(const char *text, parser *parse, struct short_text (*format)(int64_t),
                         int64_t most)
{
    struct error error = {0};
    int64_t amount, again;
    if (!parse(text, &amount, &error)) {
        assert(error.message[0]);
        return;
    }
    assert(amount >= 0 && amount <= most);
    /* What is written for people is rounded. */
    const bool read = parse(format(amount).text, &again, &error);
    assert(read && llabs(again - amount) <= amount / 10);
}

static void check_counts(const char *text)
{
    AUTO_BUFFER struct buffer words = {0}, again = {0};
    struct error error;
    if (!counts_from_text(&(struct field){0}, text, &words, &error))
        return;
    json_auto_t *json = counts_to_json(&words);
    const bool read = counts_from_json(&(struct field){0}, json, &again, &error);
    assert(read && buffer_equal(&words, &again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xcheck(strndup((const char *)data, size));
    check_amount(text, duration_parse, duration_format, DURATION_MAX);
    check_amount(text, size_parse, size_format, SIZE_MAX_BYTES);
    check_amount(text, amount_parse, amount_format, AMOUNT_MAX);
    check_amount(text, rate_parse, rate_format, RATE_MAX);
    check_counts(text);
    struct error error;
    int number, again;
    if (signal_parse(text, &number, &error)) {
        const bool read = signal_parse(signal_format(number).text, &again, &error);
        assert(read && again == number && number >= 1 && number <= 64);
    }
    cpu_set_t cpus;
    if (cpus_parse(text, &cpus, &error))
        assert(CPU_COUNT(&cpus) > 0);
    return 0;
}
