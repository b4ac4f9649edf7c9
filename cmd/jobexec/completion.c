#include "completion.h"

#include "help.h"

#include "cards/accel.h"

#include <string.h>

/* All the flags of a command. */
static GPtrArray *flags_of(const JxCommand *command)
{
    static const JxFlag help = {"help", 0, NULL, "Explain this command"};
    GPtrArray *flags = g_ptr_array_new();
    g_autoptr(GArray) sections = jx_command_sections(command);
    for (guint i = 0; i < sections->len; i++)
        g_ptr_array_extend(flags, g_array_index(sections, JxFlagSection, i).flags, NULL, NULL);
    g_ptr_array_add(flags, (void *)&help);
    return flags;
}

/* The words that its value may be, with spaces between; NULL for free text. In the name of a
 * value, lower case is literal. */
static char *choices_of(const JxFlag *flag)
{
    if (g_str_equal(flag->name, "accel")) {
        GString *vendors = g_string_new(NULL);
        for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++)
            g_string_append_printf(vendors, "%s ", (*vendor)->name);
        return g_string_free(g_string_append(vendors, "none"), FALSE);
    }
    if (flag->value[strspn(flag->value, G_CSET_a_2_z "|")])
        return NULL;
    return g_strdelimit(g_strdup(flag->value), "|", ' ');
}

static void write_bash_command(GString *out, const JxCommand *command)
{
    g_autoptr(GPtrArray) flags = flags_of(command);
    g_autoptr(GString) names = g_string_new(NULL);
    g_string_append_printf(out, "    %s)\n        case $previous in\n", command->name);
    for (guint i = 0; i < flags->len; i++) {
        const JxFlag *flag = flags->pdata[i];
        g_string_append_printf(names, "%s--%s", i ? " " : "", flag->name);
        g_autofree char *choices = flag->value ? choices_of(flag) : NULL;
        if (choices)
            g_string_append_printf(out, "        --%s) words='%s' ;;\n", flag->name, choices);
    }
    g_string_append_printf(out, "        *) [[ $current == -* ]] && words='%s' ;;\n", names->str);
    g_string_append(out, "        esac ;;\n");
}

void jx_write_bash_completion(GString *out)
{
    g_string_append(out, "_jobexec() {\n"
                         "    local current=$2 previous=$3 words='' command=${COMP_WORDS[1]}\n"
                         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
                         "    ((COMP_CWORD == 1)) && command=help\n"
                         "    case $command in\n"
                         "    help) words='");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        g_string_append_printf(out, "%s ", (*command)->name);
    g_string_append(out, "help' ;;\n");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        write_bash_command(out, *command);
    g_string_append(out, "    esac\n"
                         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                         "}\n"
                         "complete -o default -F _jobexec jobexec\n");
}

/* For the inside of single quotes, in a specification of _arguments or _describe. */
static void write_zsh_text(GString *out, const char *text)
{
    for (const char *at = text; at && *at; at++) {
        if (*at == '\'')
            g_string_append(out, "'\\'");
        else if (strchr("[]:\\", *at))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
}

static void write_zsh_flag(GString *out, const JxFlag *flag, const char *spelling)
{
    g_string_append_printf(out, "            '*%s[", spelling);
    write_zsh_text(out, flag->help);
    g_string_append_c(out, ']');
    if (flag->value) {
        g_string_append(out, flag->value_optional ? "::" : ":");
        write_zsh_text(out, flag->value);
        g_autofree char *choices = choices_of(flag);
        if (choices)
            g_string_append_printf(out, ":(%s)", choices);
        else
            g_string_append(out, ":_files");
    }
    g_string_append(out, "' \\\n");
}

static void write_zsh_command(GString *out, const JxCommand *command)
{
    g_string_append_printf(out, "    %s)\n        _arguments -s -S \\\n", command->name);
    g_autoptr(GPtrArray) flags = flags_of(command);
    for (guint i = 0; i < flags->len; i++) {
        const JxFlag *flag = flags->pdata[i];
        const char *joint = flag->value_optional ? "=-" : "=";
        g_autofree char *name = g_strconcat("--", flag->name, flag->value ? joint : "", NULL);
        write_zsh_flag(out, flag, name);
        if (flag->letter)
            write_zsh_flag(out, flag, (char[]){'-', flag->letter, flag->value ? '+' : 0, 0});
    }
    g_string_append(out, "            '*:argument:_files' ;;\n");
}

void jx_write_zsh_completion(GString *out)
{
    g_string_append(out, "#compdef jobexec\n\nlocal -a subcommands=(\n");
    for (const JxCommand *const *command = jx_commands; *command; command++) {
        g_string_append_printf(out, "    '%s:", (*command)->name);
        write_zsh_text(out, (*command)->summary);
        g_string_append(out, "'\n");
    }
    g_string_append(out, ")\n"
                         "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
                         "    _describe command subcommands\n"
                         "    return\n"
                         "fi\n"
                         "shift words\n"
                         "((CURRENT--))\n"
                         "case $words[1] in\n");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        write_zsh_command(out, *command);
    g_string_append(out, "esac\n");
}
