#include "workflow/model/shell_words.h"

#include <string.h>

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define WORD_ENDS " \t\n;&|()<>"

enum {
    MAX_NESTING = 50
};

typedef struct {
    const char *script, *at;
    int nesting;
    GPtrArray *delimiters; /* of the here-documents that start after this line */
    JxShellVisitor visit;
    void *data;
} Scanner;

static void scan_commands(Scanner *scanner, bool inside_brackets);

static void pass_to(Scanner *scanner, const char *end)
{
    const char *found = strstr(scanner->at, end);
    scanner->at = found ? found + strlen(end) : strchr(scanner->at, '\0');
}

static void pass_brackets(Scanner *scanner, char open, char close)
{
    for (int depth = 0; *scanner->at;) {
        depth += (*scanner->at == open) - (*scanner->at == close);
        scanner->at++;
        if (depth == 0)
            break;
    }
}

/* Passes what a '$' or a '`' starts. */
static void pass_expansion(Scanner *scanner)
{
    const char *at = ++scanner->at;
    if (at[-1] == '`') {
        pass_to(scanner, "`");
    } else if (at[0] == '{' && at[1] == '{') {
        pass_to(scanner, "}}");
    } else if (*at == '{') {
        pass_brackets(scanner, '{', '}');
    } else if (*at == '(' && at[1] != '(' && scanner->nesting < MAX_NESTING) {
        scanner->at++;
        scan_commands(scanner, true);
    } else if (*at == '(') {
        pass_brackets(scanner, '(', ')');
    } else {
        scanner->at += strspn(at, NAME_CHARACTERS);
    }
}

static bool starts_expansion(const char *at, char quote)
{
    /* GitHub fills in ${{ }} before the shell sees any quote. */
    if (quote == '\'')
        return at[0] == '$' && at[1] == '{' && at[2] == '{';
    return *at == '$' || *at == '`';
}

static JxShellWord read_word(Scanner *scanner)
{
    JxShellWord word = {.offset = scanner->at - scanner->script, .literal = true};
    GString *text = g_string_new(NULL);
    char quote = 0; /* '$' inside $'...' */
    for (const char *at; *(at = scanner->at) && (quote || !strchr(WORD_ENDS, *at));) {
        if (!quote && at[0] == '$' && at[1] == '\'') {
            quote = '$';
            word.literal = false;
            g_string_append_c(text, '$');
            scanner->at += 2;
        } else if (starts_expansion(at, quote == '$' ? '\'' : quote)) {
            pass_expansion(scanner);
            word.literal = false;
            g_string_append_c(text, '$');
        } else if (*at == '\\' && at[1] && quote != '\'' &&
                   (quote != '"' || strchr("$`\"\\\n", at[1]))) {
            g_string_append_len(text, at + 1, at[1] != '\n');
            scanner->at += 2;
        } else if (quote ? *at == (quote == '"' ? '"' : '\'') : *at == '"' || *at == '\'') {
            quote = quote ? 0 : *at;
            scanner->at++;
        } else {
            word.literal &= quote || !strchr("*?[{~", *at);
            g_string_append_c(text, *scanner->at++);
        }
    }
    word.text = g_string_free(text, FALSE);
    return word;
}

static void pass_blanks(Scanner *scanner)
{
    scanner->at += strspn(scanner->at, " \t");
    while (scanner->at[0] == '\\' && scanner->at[1] == '\n')
        scanner->at += 2 + strspn(scanner->at + 2, " \t");
}

static void pass_redirection(Scanner *scanner)
{
    bool document = strspn(scanner->at, "<") == 2;
    scanner->at += strspn(scanner->at, "<>&|");
    scanner->at += document && *scanner->at == '-';
    pass_blanks(scanner);
    JxShellWord target = read_word(scanner);
    if (document)
        g_ptr_array_add(scanner->delimiters, target.text);
    else
        g_free(target.text);
}

static void pass_documents(Scanner *scanner)
{
    for (guint next = 0; next < scanner->delimiters->len && *scanner->at;) {
        g_autofree char *line = g_strndup(scanner->at, strcspn(scanner->at, "\n"));
        next += g_str_equal(line + strspn(line, "\t"), scanner->delimiters->pdata[next]);
        pass_to(scanner, "\n");
    }
    g_ptr_array_set_size(scanner->delimiters, 0);
}

static void word_clear(void *word)
{
    g_free(((JxShellWord *)word)->text);
}

static void end_command(const Scanner *scanner, GArray *words)
{
    if (words->len)
        scanner->visit(&g_array_index(words, JxShellWord, 0), words->len, scanner->data);
    g_array_set_size(words, 0);
}

static void scan_commands(Scanner *scanner, bool inside_brackets)
{
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(JxShellWord));
    g_array_set_clear_func(words, word_clear);
    scanner->nesting++;
    for (int open = 0; pass_blanks(scanner), *scanner->at;) {
        const char *at = scanner->at, *after_digits = at + strspn(at, G_CSET_DIGITS);
        if (*at == '#') {
            scanner->at += strcspn(at, "\n");
        } else if (*after_digits == '<' || *after_digits == '>' || (*at == '&' && at[1] == '>')) {
            scanner->at = after_digits;
            pass_redirection(scanner);
        } else if (strchr(WORD_ENDS, *at)) {
            end_command(scanner, words);
            open += (*at == '(') - (*at == ')');
            scanner->at++;
            if (*at == '\n')
                pass_documents(scanner);
            if (open < 0 && inside_brackets)
                break;
        } else {
            JxShellWord word = read_word(scanner);
            g_array_append_val(words, word);
        }
    }
    end_command(scanner, words);
    scanner->nesting--;
}

void jx_shell_each_command(const char *script, JxShellVisitor visit, void *data)
{
    g_autoptr(GPtrArray) delimiters = g_ptr_array_new_with_free_func(g_free);
    scan_commands(&(Scanner){script, script, 0, delimiters, visit, data}, false);
}
