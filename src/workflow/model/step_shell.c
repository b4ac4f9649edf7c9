#include "workflow/model/step_shell.h"

#include "workflow/model/command_line.h"

#include <string.h>

const JxYaml *jx_run_defaults(const JxYaml *workflow, const JxYaml *job)
{
    const JxYaml *own = jx_yaml_get(jx_yaml_get(job, "defaults"), "run");
    return own ? own : jx_yaml_get(jx_yaml_get(workflow, "defaults"), "run");
}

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
    {"cmd", "/C {0}", ".cmd", "", ""},
    {NULL, NULL, "", "", ""},
};

struct JxStepShell {
    const KnownShell *known;
    char *program;
    char **arguments; /* for fill_in() */
};

/* As .NET's String.Format: {0} is the file, and {{ and }} are single braces. NULL for any other
 * brace. */
static char *fill_in(const char *format, const char *file)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (*format) {
        if (g_str_has_prefix(format, "{0}")) {
            g_string_append(text, file);
            format += strlen("{0}");
        } else if (strchr("{}", *format) && format[1] != format[0]) {
            return NULL;
        } else {
            g_string_append_c(text, *format);
            format += strchr("{}", *format) ? 2 : 1;
        }
    }
    return g_string_free(g_steal_pointer(&text), FALSE);
}

JxStepShell *jx_step_shell_parse(const char *text, GError **error)
{
    /* The program's name ends at the first space, whatever quotes it has. */
    g_autofree char *line = g_strstrip(g_strdup(text));
    char *arguments = line;
    const char *program = strsep(&arguments, " ");
    const KnownShell *known = SHELLS;
    while (known->name && g_ascii_strcasecmp(program, known->name) != 0)
        known++;

    const char *format = arguments ? arguments : known->arguments;
    g_autofree char *filled = format ? fill_in(format, "") : NULL;
    if (!format || !strstr(format, "{0}")) {
        jx_fail(error, JX_ERROR_INVALID,
                "the shell '%s' is not bash, sh, python or pwsh, so it needs {0} where the "
                "script's file goes",
                text);
        return NULL;
    }
    if (!filled) {
        jx_fail(error, JX_ERROR_INVALID,
                "the shell '%s' has a single brace; apart from {0}, write {{ and }}", text);
        return NULL;
    }
    JxStepShell *shell = g_new(JxStepShell, 1);
    *shell = (JxStepShell){known, g_strdup(arguments ? program : known->name),
                           jx_split_command_line(format)};
    return shell;
}

void jx_step_shell_free(JxStepShell *shell)
{
    g_free(shell->program);
    g_strfreev(shell->arguments);
    g_free(shell);
}

const char *jx_step_shell_suffix(const JxStepShell *shell)
{
    return shell->known->suffix;
}

static bool is_login_shell(const JxStepShell *shell)
{
    g_autofree char *program = g_path_get_basename(shell->program);
    if (!g_str_equal(program, "bash") && !g_str_equal(program, "sh"))
        return false;
    for (char **word = shell->arguments; *word; word++) {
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
    g_strv_builder_add(command, shell->program);
    for (char **word = shell->arguments; *word; word++) {
        /* Quotes may have stood between two braces, which then no longer pair up. */
        g_autofree char *filled = fill_in(*word, file);
        g_strv_builder_add(command, filled ? filled : *word);
    }
    return g_strv_builder_end(command);
}
