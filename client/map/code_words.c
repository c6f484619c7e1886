#include "client/map/code_words.h"

#include "client/io/report.h"
#include "common/shell_line.h"
#include "common/text.h"

char *const *code_word_of(char *const *program)
{
    const char *name = basename(*program);
    const bool takes_c =
        shell_is_named(name) || strcmp(name, "su") == 0 || text_starts_with(name, "python");
    if (!takes_c && strcmp(name, "perl") != 0 && strcmp(name, "ruby") != 0)
        return NULL;
    for (char *const *word = program + 1; *word && **word == '-'; word++) {
        if ((*word)[1] != '-' && strchr(*word, takes_c ? 'c' : 'e'))
            return word[1] ? word + 1 : NULL;
        if ((*word)[strlen(*word) - 1] == 'o' && word[1]) /* -o pipefail */
            word++;
    }
    return NULL;
}

/* The first placeholder that stands alone may be the host. */
void code_check_remote(const struct columns *columns, const struct buffer *argv)
{
    size_t plain = 0;
    if (strcmp(basename(buffer_text(argv)), "ssh") != 0)
        return;
    WORDS_FOREACH (word, argv) {
        if (placeholder_is_in(columns, word) && (plain > 2 || strchr(word, ' '))) {
            report_hint("ssh hands its words to a shell, which would run the item as code");
            return;
        }
        plain = *word == '-' ? plain - (plain > 0) : plain + 1;
    }
}

void code_warn_of_program(const char *program)
{
    report_hint("%s would run the item as code; give {} as a word of its own, after the code",
                program);
}
