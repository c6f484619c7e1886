#include "client/view/notices.h"

#include "client/io/json.h"
#include "client/io/report.h"
#include "client/view/details.h"
#include "client/view/timestamp.h"

static void describe(const json_t *notice, struct buffer *text)
{
    const json_int_t tries = json_get_int(notice, "tries");
    buffer_printf(text, "%s ", json_get_text(notice, "by"));
    if (json_text_is(notice, "state", "sent"))
        buffer_printf(text, "was sent at %s", timestamp_format(notice, "tried_at").text);
    else if (tries == 0)
        buffer_printf(text, "%s",
                      json_has(notice, "due_at") ? "is yet to be sent" : "is being sent");
    else if (json_text_is(notice, "state", "given-up"))
        buffer_printf(text, "was given up after %lld tries", tries);
    else
        buffer_printf(text, "has failed %lld time%s, and is tried again %s%s", tries,
                      report_plural(tries), json_has(notice, "due_at") ? "at " : "now",
                      timestamp_format(notice, "due_at").text);
    if (json_has(notice, "reason"))
        buffer_printf(text, ": %s", json_get_text(notice, "reason"));
    else if (tries > 1)
        buffer_printf(text, ", at try %lld", tries);
}

void notices_print(int width, const json_t *subject)
{
    ARRAY_FOREACH (notice, json_object_get(subject, "notices")) {
        AUTO_BUFFER struct buffer text = {0};
        describe(notice, &text);
        details_row(width, "notice", json_has(notice, "reason") ? COLOUR_RED : NULL, "%s",
                    text.data);
    }
}

void notices_warn(const char *kind, const json_t *subject)
{
    ARRAY_FOREACH (notice, json_object_get(subject, "notices")) {
        AUTO_BUFFER struct buffer text = {0};
        describe(notice, &text);
        if (json_has(notice, "reason"))
            report_warning("%s %s: %s", kind, json_get_text(subject, "name"), text.data);
    }
}
