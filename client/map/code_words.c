#include "client/map/code_words.h"

#include "client/io/report.h"
#include "common/shell_line.h"
#include "common/text.h"

/* These take their -c after other words, and hand it to a shell. */
static bool is_launcher(const char *program)
{
    static const char *const launchers[] = {"su", "runuser", "flock", "script", NULL};
    return text_is_one_of(basename(program), launchers);
}

bool code_is_for_shell(const char *program)
{
    return shell_is_named(program) || is_launcher(program) || strcmp(program, "$SHELL") == 0;
}

char *const *code_word_of(char *const *program)
{
    const char *name = basename(*program);
    const bool takes_c = code_is_for_shell(name) || text_starts_with(name, "python");
    if (!takes_c && strcmp(name, "perl") != 0 && strcmp(name, "ruby") != 0)
        return NULL;
    size_t operands = is_launcher(name);
    for (char *const *word = program + 1; *word && (**word == '-' || operands-- > 0); word++) {
        if (**word != '-' || !(*word)[1] || strchr("-mMI", (*word)[1]))
            continue;
        if (strchr(*word, takes_c ? 'c' : 'e')) {
            word += word[1] && strcmp(word[1], "--") == 0;
            return word[1] ? word + 1 : NULL;
        }
        if (strchr("oO", (*word)[strlen(*word) - 1]) && word[1]) /* -o pipefail */
            word++;
    }
    return NULL;
}

void code_check_remote(const struct columns *columns, const struct buffer *argv, bool appends_item)
{
    const char *program = shell_line_program(argv);
    bool is_value = false, has_host = false, has_command = false, pastes = false;
    if (strcmp(basename(program), "ssh") != 0)
        return;
    WORDS_FOREACH (word, argv) {
        const bool is_operand = word > program && !is_value && (has_command || *word != '-');
        pastes |= is_operand && has_host && placeholder_is_in(columns, word);
        has_command |= is_operand && has_host;
        has_host |= is_operand;
        is_value = !is_operand && *word == '-' && strlen(word) == 2 &&
                   strchr("bcDEeFIiJLlmOopRSWw", word[1]);
    }
    if (pastes || (appends_item && has_command))
        report_hint("ssh hands its words to a shell, which would run the item as code");
}

void code_warn_of_program(const char *program)
{
    report_hint("%s would run the item as code; give {} as a word of its own, after the code",
                program);
}
