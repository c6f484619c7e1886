#include "daemon/engine/mail.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* sendmail is seldom on a user's PATH. */
#define SEND "PATH=$PATH:$1; shift; exec sendmail -i \"$@\""
#define SENDMAIL_FOLDERS "/usr/sbin:/usr/lib"
/* Mail allows 76 columns, and this leaves room for a last character and the line's end. */
#define BODY_COLUMNS 72
#define WORD_COLUMNS 40
#define WORD_START "=?UTF-8?Q?"

static bool is_plain(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at < ' ' || *at > '~')
            return false;
    return !strstr(text, "=?") && strlen(text) < 900;
}

/* As RFC 2047 has it, so that nothing in the text can be taken for a header or another encoding. */
static void append_subject(struct buffer *message, const char *text)
{
    if (is_plain(text)) {
        buffer_printf(message, "Subject: %s\n", text);
        return;
    }
    buffer_printf(message, "Subject: " WORD_START);
    size_t start = message->length;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        const bool within_character = (*at & 0xc0) == 0x80;
        if (message->length - start >= WORD_COLUMNS && !within_character) {
            buffer_printf(message, "?=\n " WORD_START);
            start = message->length;
        }
        if (*at < 0x80 && isalnum(*at))
            buffer_append(message, at, 1);
        else
            buffer_printf(message, "=%02X", *at);
    }
    buffer_printf(message, "?=\n");
}

/* Quoted-printable takes any bytes, in lines of any length. */
static void append_body(struct buffer *message, const struct buffer *text)
{
    size_t start = message->length;
    for (size_t i = 0; i < text->length; i++) {
        const unsigned char byte = (unsigned char)text->data[i];
        const bool ends_line = i + 1 == text->length || text->data[i + 1] == '\n';
        if (byte != '\n' && message->length - start >= BODY_COLUMNS) {
            buffer_printf(message, "=\n");
            start = message->length;
        }
        if (byte == '\n' || (isblank(byte) ? !ends_line : byte > ' ' && byte <= '~' && byte != '='))
            buffer_append(message, &byte, 1);
        else
            buffer_printf(message, "=%02X", byte);
        start = byte == '\n' ? message->length : start;
    }
    if (message->length > start)
        buffer_printf(message, "=\n");
}

static void append_message(struct buffer *message, const char *summary, const struct buffer *body)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    AUTO_FREE char *subject = xasprintf("poold on %s: %s", host, summary);
    append_subject(message, subject);
    buffer_printf(message, "Auto-Submitted: auto-generated\nMIME-Version: 1.0\n"
                           "Content-Type: text/plain; charset=UTF-8\n"
                           "Content-Transfer-Encoding: quoted-printable\n\n");
    append_body(message, body);
}

void mail_compose(struct job_spec *spec, const struct buffer *to, const char *from,
                  const char *summary, const struct buffer *body)
{
    const char *path = getenv("PATH");
    buffer_set_text(&spec->command, SEND);
    buffer_printf(&spec->args, "%s%s" SENDMAIL_FOLDERS "%c", path ? path : "", path ? ":" : "", 0);
    if (from && *from && job_check_address(from, &(struct error){0})) {
        buffer_printf(&spec->args, "-f%c%s%c", 0, from, 0);
        buffer_printf(&spec->input, "From: %s\n", from);
    }
    buffer_append(&spec->args, to->data, to->length);
    field_mark_given(spec, JOB_ARGS);
    WORDS_FOREACH (address, to)
        buffer_printf(&spec->input, "%s %s", address == to->data ? "To:" : ",\n", address);
    buffer_printf(&spec->input, "\n");
    append_message(&spec->input, summary, body);
}
