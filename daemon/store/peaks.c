#include "daemon/store/peaks.h"

#include <sys/param.h>

#include "daemon/store/sql.h"

struct peaks store_peaks(struct store *store, int64_t subject)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct peaks peaks = {0};
    sql_read_bytes(store, &bytes, "SELECT peaks FROM peaks WHERE subject = ?", "i", subject);
    memcpy(&peaks, buffer_text(&bytes), MIN(bytes.length, sizeof(peaks)));
    return peaks.count >= 0 ? peaks : (struct peaks){0};
}

void store_peaks_save(struct store *store, int64_t subject, const struct peaks *peaks, int64_t now)
{
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_set(&bytes, peaks,
               offsetof(struct peaks, bytes) +
                   (size_t)MIN(peaks->count, FORECAST_PEAKS) * sizeof(*peaks->bytes));
    sql_write(store, "REPLACE INTO peaks VALUES (?, ?, ?)", "iib", subject, now, &bytes);
}

bool store_peaks_expire(struct store *store, int64_t before)
{
    return sql_write(store,
                     "DELETE FROM peaks WHERE subject IN"
                     " (SELECT subject FROM peaks WHERE at < ? LIMIT 256)",
                     "i", before) > 0;
}
