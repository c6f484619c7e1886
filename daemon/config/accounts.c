#include "daemon/config/accounts.h"

#include "common/account.h"
#include "common/counts.h"
#include "daemon/config/problems.h"

static void check(struct problems *warnings, const char *kind, const char *owner, const char *key,
                  const char *name)
{
    struct error error;

    if (*name && !account_check_name(name, &error))
        problems_add(warnings, (struct place){0}, "%s %s: %s: %s", kind, owner, key, error.message);
}

void config_check_accounts(const struct config *config, const char *path,
                           struct config_report *report)
{
    struct problems warnings = {0};

    for (size_t i = 0; i < config->pool_count; i++) {
        const struct pool_config *pool = &config->pools[i];

        WORDS_FOREACH (name, &pool->settings.allow)
            check(&warnings, "pool", pool->name, "allow", name);
        WORDS_FOREACH (share, &pool->settings.shares) {
            AUTO_FREE char *name = xasprintf("%.*s", counts_name_length(share), share);

            check(&warnings, "pool", pool->name, "shares", name);
        }
        check(&warnings, "pool", pool->name, "worker.user",
              buffer_text(&pool->settings.worker.user));
    }
    for (size_t i = 0; i < config->schedule_count; i++)
        check(&warnings, "schedule", config->schedules[i].name, "user",
              buffer_text(&config->schedules[i].timing.user));
    problems_flush(&warnings, path, &report->warnings);
}
