#include "workflow/steps/step_shell.h"

#include <string.h>

typedef struct {
    const char *name;
    const char *arguments; /* when the name stands alone; NULL if it needs a template */
    const char *suffix;
    const char *before, *after; /* around the script */
} KnownShell;

static const char POWERSHELL_BEFORE[] = "$ErrorActionPreference = 'stop'\n";
static const char POWERSHELL_AFTER[] =
    "\nif ((Test-Path -LiteralPath variable:\\LASTEXITCODE)) { exit $LASTEXITCODE }";

static const KnownShell SHELLS[] = {
    {"bash", "--noprofile --norc -e -o pipefail {0}", ".sh", "", ""},
    {"sh", "-e {0}", ".sh", "", ""},
    {"python", "{0}", ".py", "", ""},
    {"pwsh", "-command \". '{0}'\"", ".ps1", POWERSHELL_BEFORE, POWERSHELL_AFTER},
    {"powershell", "-command \". '{0}'\"", ".ps1", POWERSHELL_BEFORE, POWERSHELL_AFTER},
    {NULL, NULL, "", "", ""},
};

struct JxStepShell {
    const KnownShell *known;
    char **words;
};

/* The closing quote of a word in single quotes that starts at `text`, or NULL. */
static const char *single_quoted(const char *text)
{
    const char *close = *text == '\'' ? strchr(text + 1, '\'') : NULL;
    return close && (!close[1] || g_ascii_isspace(close[1])) ? close : NULL;
}

static const char *read_word(const char *in, GString *word)
{
    const char *close = single_quoted(in);
    if (close) {
        g_string_append_len(word, in + 1, close - in - 1);
        return close + 1;
    }
    for (bool quoted = false; *in && (quoted || !g_ascii_isspace(*in));) {
        size_t slashes = strspn(in, "\\");
        if (in[slashes] == '"') {
            /* Backslashes are special only before a quote: each pair is one. */
            g_string_append_len(word, in, (gssize)(slashes / 2));
            if (slashes % 2)
                g_string_append_c(word, '"');
            else
                quoted = !quoted;
            in += slashes + 1;
        } else {
            g_string_append_len(word, in, (gssize)MAX(slashes, 1));
            in += MAX(slashes, 1);
        }
    }
    return in;
}

char **jx_split_words(const char *line)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    while (*line) {
        if (g_ascii_isspace(*line)) {
            line++;
            continue;
        }
        g_autoptr(GString) word = g_string_new(NULL);
        line = read_word(line, word);
        g_strv_builder_add(words, word->str);
    }
    return g_strv_builder_end(words);
}

JxStepShell *jx_step_shell_parse(const char *text, GError **error)
{
    g_auto(GStrv) words = jx_split_words(text);
    const KnownShell *known = SHELLS;
    while (known->name && !(words[0] && !g_ascii_strcasecmp(words[0], known->name)))
        known++;

    if (known->name && !words[1]) {
        g_autofree char *line = g_strjoin(" ", known->name, known->arguments, NULL);
        g_strfreev(words);
        words = jx_split_words(line);
    } else if (!strstr(text, "{0}")) {
        jx_fail(error, JX_ERROR_INVALID,
                "the shell '%s' is not bash, sh, python or pwsh, so it needs {0} where the "
                "script's file goes",
                text);
        return NULL;
    }
    JxStepShell *shell = g_new(JxStepShell, 1);
    *shell = (JxStepShell){known, g_steal_pointer(&words)};
    return shell;
}

void jx_step_shell_free(JxStepShell *shell)
{
    g_strfreev(shell->words);
    g_free(shell);
}

const char *jx_step_shell_suffix(const JxStepShell *shell)
{
    return shell->known->suffix;
}

static bool is_login_shell(const JxStepShell *shell)
{
    g_autofree char *program = g_path_get_basename(shell->words[0]);
    if (!g_str_equal(program, "bash") && !g_str_equal(program, "sh"))
        return false;
    for (char **word = shell->words + 1; *word; word++) {
        bool letters = (*word)[0] == '-' && (*word)[1] != '-';
        if (letters ? strchr(*word, 'l') != NULL : g_str_equal(*word, "--login"))
            return true;
    }
    return false;
}

char *jx_step_shell_script(const JxStepShell *shell, const char *script, const char *programs)
{
    if (!programs || !is_login_shell(shell))
        return g_strconcat(shell->known->before, script, shell->known->after, NULL);
    /* On the script's first line, so that its line numbers stay true. */
    g_autofree char *folder = g_shell_quote(programs);
    return g_strdup_printf("case :$PATH: in *:%s:*) ;; *) PATH=%s:$PATH ;; esac; %s", folder,
                           folder, script);
}

char **jx_step_shell_command(const JxStepShell *shell, const char *file)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    for (char **word = shell->words; *word; word++) {
        g_autoptr(GString) filled = g_string_new(*word);
        g_string_replace(filled, "{0}", file, 0);
        g_strv_builder_add(command, filled->str);
    }
    return g_strv_builder_end(command);
}
