#include "daemon/store/match.h"

#include <fnmatch.h>
#include <locale.h>

#include "common/limits.h"
#include "daemon/store/sql.h"

static bool fits(const char *pattern, const char *text)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    const locale_t before = uselocale(utf8);
    const bool fit = fnmatch(pattern, text, 0) == 0;
    uselocale(before);
    return fit;
}

bool match_job(const char *pattern, const struct job_spec *spec)
{
    const struct buffer *const parts[] = {&spec->command, &spec->args, &spec->argv};
    char line[LIMIT_MATCHED_BYTES + 1];
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i]->length && length && length < LIMIT_MATCHED_BYTES)
            line[length++] = ' ';
        const size_t last_nul = i > 0 && parts[i]->length;
        for (size_t at = 0; at < parts[i]->length - last_nul && length < LIMIT_MATCHED_BYTES; at++)
            line[length++] = (char)(parts[i]->data[at] ? parts[i]->data[at] : ' ');
    }
    line[length] = '\0';
    return (spec->name.length && fits(pattern, spec->name.data)) || fits(pattern, line);
}

/* As text, so that a NUL follows it. */
static struct buffer borrow(sqlite3_value *value)
{
    char *data = (char *)(uintptr_t)sqlite3_value_text(value);
    return (struct buffer){data, .length = (size_t)sqlite3_value_bytes(value)};
}

static void match_row(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    const struct buffer pattern = borrow(values[0]);
    const struct job_spec spec = {.name = borrow(values[1]),
                                  .command = borrow(values[2]),
                                  .args = borrow(values[3]),
                                  .argv = borrow(values[4])};
    sqlite3_result_int(context, match_job(buffer_text(&pattern), &spec));
}

void match_register(struct store *store)
{
    sql_check(store, sqlite3_create_function(store->db, "match_job", 5, SQLITE_UTF8, NULL,
                                             match_row, NULL, NULL));
}
