#include "help.h"

#include "spec/options.h"

#include <string.h>

enum {
    WIDTH = 100,
    HELP_COLUMN = 36,
};

static bool is_hidden(const JxCommand *command, const JxFlag *job_flag)
{
    if (command->job_options == JX_HOST_JOB_OPTIONS && !jx_option_suits_host(job_flag->name))
        return true;
    for (const JxFlag *flag = command->flags; flag && flag->name; flag++) {
        if (g_str_equal(flag->name, job_flag->name))
            return true;
    }
    return false;
}

static void clear_section(void *section)
{
    g_ptr_array_unref(((JxFlagSection *)section)->flags);
}

static GPtrArray *add_section(GArray *sections, const char *title)
{
    JxFlagSection section = {title, g_ptr_array_new()};
    g_array_append_val(sections, section);
    return section.flags;
}

GArray *jx_command_sections(const JxCommand *command)
{
    GArray *sections = g_array_new(FALSE, FALSE, sizeof(JxFlagSection));
    g_array_set_clear_func(sections, clear_section);
    if (command->flags) {
        GPtrArray *flags = add_section(sections, "Options");
        for (const JxFlag *flag = command->flags; flag->name; flag++)
            g_ptr_array_add(flags, (void *)flag);
    }
    if (!command->job_options)
        return sections;
    for (const JxOptionGroup *group = jx_option_groups; group->title; group++) {
        GPtrArray *flags = add_section(sections, group->title);
        for (const JxOption *option = group->options; option->flag.name; option++) {
            if (!is_hidden(command, &option->flag))
                g_ptr_array_add(flags, (void *)&option->flag);
        }
        if (!flags->len)
            g_array_remove_index(sections, sections->len - 1);
    }
    return sections;
}

static size_t column(const GString *out)
{
    const char *newline = strrchr(out->str, '\n');
    return newline ? strlen(newline + 1) : out->len;
}

/* Fills lines that start at `indent`; a blank line in the text stays one. */
static void write_wrapped(GString *out, const char *text, size_t indent)
{
    while (text && *text) {
        size_t length = strcspn(text, " \n");
        if (column(out) > indent)
            g_string_append_c(out, column(out) + 1 + length > WIDTH ? '\n' : ' ');
        g_string_append_printf(out, "%*s%.*s", (int)(indent - MIN(indent, column(out))), "",
                               (int)length, text);
        text += length;
        if (g_str_has_prefix(text, "\n\n"))
            g_string_append(out, "\n\n");
        text += strspn(text, " \n");
    }
    g_string_append_c(out, '\n');
}

static void write_lines(GString *out, const char *text, const char *first, const char *later)
{
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        if (**line)
            g_string_append_printf(out, "%s%s\n", line == lines ? first : later, *line);
    }
}

char *jx_flag_spelling(const JxFlag *flag)
{
    GString *text = g_string_new(NULL);
    if (flag->letter)
        g_string_append_printf(text, "-%c, ", flag->letter);
    g_string_append_printf(text, "--%s", flag->name);
    if (flag->value)
        g_string_append_printf(text, flag->value_optional ? "[=%s]" : " %s", flag->value);
    return g_string_free(text, FALSE);
}

static void write_flag(GString *out, const JxFlag *flag)
{
    g_autofree char *spelling = jx_flag_spelling(flag);
    g_string_append_printf(out, "%*s%s", flag->letter ? 2 : 6, "", spelling);
    if (column(out) + 2 > HELP_COLUMN)
        g_string_append_c(out, '\n');
    write_wrapped(out, flag->help, HELP_COLUMN);
}

void jx_write_help(GString *out, const JxCommand *command)
{
    write_lines(out, command->usage, "Usage: jobexec ", "       jobexec ");
    g_string_append_c(out, '\n');
    write_wrapped(out, command->description, 0);

    g_autoptr(GArray) sections = jx_command_sections(command);
    /* Where the job options are only defaults, a hundred of them would bury the command's own. */
    bool brief = command->job_options == JX_ALL_JOB_OPTIONS && command != &jx_command_run;
    for (guint i = 0; i < (brief ? 1 : sections->len); i++) {
        const JxFlagSection *section = &g_array_index(sections, JxFlagSection, i);
        g_string_append_printf(out, "\n%s:\n", section->title);
        for (guint j = 0; j < section->flags->len; j++)
            write_flag(out, section->flags->pdata[j]);
    }
    if (brief)
        g_string_append(out,
                        "\nIt also takes the options of 'jobexec run --help', such as --image, "
                        "--accel and --timeout.\n");
    g_string_append(out, "\nExamples:\n");
    write_lines(out, command->example, "  ", "  ");
}

void jx_write_overview(GString *out)
{
    g_string_append(out, "Usage: jobexec COMMAND [ARGUMENT...]\n"
                         "       jobexec -H ssh://[USER@]HOST[:PORT] COMMAND [ARGUMENT...]\n\n"
                         "jobexec " JX_SUMMARY ".\n" JX_PROMISE "\n\nCommands:\n");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        g_string_append_printf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    g_string_append(
        out, "\nWith -H ssh://, the command runs on that machine, in a copy of this folder.\n"
             "-H also takes any other value of DOCKER_HOST.\n"
             "\nExample:\n"
             "  jobexec run --accel habana:2 --image trainer:1.17 -- python train.py\n\n"
             "'jobexec COMMAND --help' explains a command; 'jobexec --version' gives the "
             "version.\n");
}
