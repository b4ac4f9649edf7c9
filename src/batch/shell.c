#include "batch/shell.h"

#include "base/program.h"
#include "base/text.h"

#include <string.h>

/* Only the container knows what its sh can do. `command` keeps a failed `set` from ending the
 * shell, with no fork. With --posix, bash behaves as where it is sh: -e holds inside $( ), and no
 * start-up file is read. */
static const char choose_shell[] =
    "command set -o pipefail 2>/dev/null && exec sh -o pipefail \"$@\"; "
    "command -v bash >/dev/null && exec bash --posix -o pipefail \"$@\"; exec sh \"$@\"";

/* A here-document, so that no folder has to be writable and nothing is left behind. */
#define SCRIPT_FILE "/dev/fd/3"
#define OPEN_SCRIPT_FILE "JOBEXEC_SCRIPT=%s; exec \"$@\" 3<<END\n$JOBEXEC_SCRIPT\nEND\n"

static const struct {
    const char *name, *command;
    JxScriptPassing passing;
} named[] = {
    {"sh", "sh -ec", JX_SCRIPT_FOR_SH},
    {"bash", "bash --norc -eo pipefail -c", JX_SCRIPT_FOR_SH},
    {"python", "python -c", JX_SCRIPT_FOR_PYTHON},
    {"python3", "python3 -c", JX_SCRIPT_FOR_PYTHON},
};

static bool ends_word(char next)
{
    return !next || g_ascii_isspace(next);
}

/* Inside a word, as in a=1&b=2 or torch>=2, these characters are more likely meant as text. */
static bool is_operator(const char *word, const char *at)
{
    if (*at == '<' || *at == '>')
        return word + strspn(word, G_CSET_DIGITS) == at;
    return strchr("|&;", *at) && (at == word || at[1] == *at || ends_word(at[1]));
}

static const char *find_operator(const char *line)
{
    char quote = '\0';
    for (const char *at = line, *word = line; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote)
            quote = *at == quote ? '\0' : quote;
        else if (*at == '\'' || *at == '"')
            quote = *at;
        else if (*at == '#' && at == word)
            at += strcspn(at, "\n") - 1;
        else if (ends_word(*at))
            word = at + 1;
        else if (is_operator(word, at))
            return at;
    }
    return NULL;
}

char **jx_batch_split_words(const char *line, GError **error)
{
    const char *found = find_operator(line);
    char **words = NULL;
    if (found)
        jx_fail(error, JX_ERROR_INVALID,
                "no shell reads it, so '%.*s' would be an argument; use 'run' for a script, or "
                "put that word in quotes",
                (int)strspn(found, "|&;<>"), found);
    else
        g_shell_parse_argv(line, NULL, &words, error);
    return words;
}

static bool refuse_shell(const char *text, GError **error)
{
    const char *names[G_N_ELEMENTS(named) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
        names[i] = named[i].name;
    g_autofree char *hint = jx_suggestion(text, names);
    return jx_fail(error, JX_ERROR_INVALID,
                   "the shell '%s' is not sh, bash, python or python3, so it needs {0} where the "
                   "script's file goes, or must end with an option that takes the script, such as "
                   "-c%s",
                   text, hint);
}

bool jx_batch_shell_parse(const char *text, JxBatchShell *shell, GError **error)
{
    if (!text) {
        char *words[] = {"sh", "-c", (char *)choose_shell, "sh", "-e", "-c", NULL};
        *shell = (JxBatchShell){g_strdupv(words), JX_SCRIPT_FOR_SH};
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++) {
        if (g_str_equal(text, named[i].name))
            text = named[i].command;
    }
    *shell = (JxBatchShell){jx_batch_split_words(text, error), JX_SCRIPT_AS_FILE};
    if (!shell->words) {
        g_prefix_error(error, "'shell' cannot be split into words: ");
        return false;
    }
    if (strstr(text, "{0}"))
        return true;

    g_autofree char *program = g_path_get_basename(shell->words[0]);
    shell->passing = JX_SCRIPT_AS_ARGUMENT;
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++) {
        if (g_str_equal(program, named[i].name))
            shell->passing = named[i].passing;
    }
    /* `node -e` takes a script, but `bash -e` would take it for the name of a file. */
    const char *last = shell->words[g_strv_length(shell->words) - 1];
    return (*last == '-' &&
            (shell->passing == JX_SCRIPT_AS_ARGUMENT || g_str_has_suffix(last, "c"))) ||
           refuse_shell(text, error);
}

char **jx_batch_host_shell(void)
{
    static const char *const probe[] = {"sh", "-c", "set -o pipefail", NULL};
    g_autoptr(GString) has_pipefail = jx_program_output(&(JxProgramCall){.argv = probe}, NULL);
    g_autofree char *bash = has_pipefail ? NULL : g_find_program_in_path("bash");
    const char *line = has_pipefail ? "sh -o pipefail -e -c"
                       : bash       ? "bash --posix -o pipefail -e -c"
                                    : "sh -e -c";
    return g_strsplit(line, " ", -1);
}

char **jx_batch_plain_command(const char *script)
{
    /* The shell has its own versions of these programs, which differ. */
    static const char *const built_in[] = {"kill", "printf", "pwd", "time", NULL};
    char **words = NULL;
    if (script[strspn(script, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS " %+,-./:=@_")] ||
        !g_shell_parse_argv(script, NULL, &words, NULL))
        return NULL;
    /* A path may lead to a script with no #! line, and bash lets an exported function go first. */
    g_autofree char *function = g_strconcat("BASH_FUNC_", words[0], "%%", NULL);
    g_autofree char *program = g_find_program_in_path(words[0]);
    if (!program || strpbrk(words[0], "/=") || g_strv_contains(built_in, words[0]) ||
        g_getenv(function))
        g_clear_pointer(&words, g_strfreev);
    return words;
}

void jx_batch_shell_clear(JxBatchShell *shell)
{
    g_clear_pointer(&shell->words, g_strfreev);
}

/* The script as one word for sh: 'curl -u me:'"$JOBEXEC_SECRET_1"' host'. */
static char *quote_script(const char *script, const GPtrArray *hidden, GPtrArray *variables)
{
    size_t length = strlen(script);
    g_autofree bool *is_hidden = g_new0(bool, length + 1);
    for (guint i = 0; i < hidden->len; i++) {
        const char *text = hidden->pdata[i];
        size_t size = strlen(text);
        for (const char *at = script; (at = strstr(at, text)); at += size)
            memset(is_hidden + (at - script), true, size);
    }
    GString *word = g_string_new(NULL);
    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length && is_hidden[end] == is_hidden[start])
            end++;
        g_autofree char *part = g_strndup(script + start, end - start);
        if (is_hidden[start]) {
            guint number = variables->len + 1;
            g_ptr_array_add(variables, g_strdup_printf("JOBEXEC_SECRET_%u=%s", number, part));
            g_string_append_printf(word, "\"$JOBEXEC_SECRET_%u\"", number);
        } else {
            g_autofree char *quoted = g_shell_quote(part);
            g_string_append(word, quoted);
        }
    }
    return g_string_free(word, FALSE);
}

char **jx_batch_shell_command(const JxBatchShell *shell, const char *script,
                              const GPtrArray *hidden, GPtrArray *variables)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    if (!hidden->len && shell->passing != JX_SCRIPT_AS_FILE) {
        g_strv_builder_addv(command, (const char **)shell->words);
        g_strv_builder_add(command, script);
        return g_strv_builder_end(command);
    }
    g_autofree char *quoted = quote_script(script, hidden, variables);
    if (shell->passing == JX_SCRIPT_FOR_SH) {
        g_autofree char *evaluation = g_strconcat("eval ", quoted, NULL);
        g_strv_builder_addv(command, (const char **)shell->words);
        g_strv_builder_add(command, evaluation);
        return g_strv_builder_end(command);
    }
    g_autofree char *opening = g_strdup_printf(OPEN_SCRIPT_FILE, quoted);
    g_strv_builder_add_many(command, "sh", "-c", opening, "sh", NULL);
    for (char **word = shell->words; *word; word++) {
        g_autoptr(GString) filled = g_string_new(*word);
        g_string_replace(filled, "{0}", SCRIPT_FILE, 0);
        g_strv_builder_add(command, filled->str);
    }
    if (shell->passing == JX_SCRIPT_FOR_PYTHON)
        g_strv_builder_add(command, "exec(open('" SCRIPT_FILE "', 'rb').read())");
    return g_strv_builder_end(command);
}
