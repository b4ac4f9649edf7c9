#include "manual.h"

#include "help.h"

/* Text that stays text, on a line of its own. */
static void write_text(GString *out, const char *text)
{
    g_string_append(out, "\\&");
    for (const char *at = text; at && *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '\n')
            g_string_append(out, at[1] ? "\n\\&" : "");
        else if (character == '\\')
            g_string_append(out, "\\e");
        else if (character == '-')
            g_string_append(out, "\\-");
        else if (character == '\'')
            g_string_append(out, "\\(aq");
        else if (character > '~')
            g_string_append_printf(out, "\\[u%04X]", character);
        else
            g_string_append_c(out, *at);
    }
    g_string_append_c(out, '\n');
}

static void write_item(GString *out, const char *term, const char *text)
{
    g_string_append(out, ".TP\n.B\n");
    write_text(out, term);
    write_text(out, text);
}

static void write_flags(GString *out, const JxFlagSection *section)
{
    for (guint i = 0; i < section->flags->len; i++) {
        const JxFlag *flag = section->flags->pdata[i];
        g_autofree char *spelling = jx_flag_spelling(flag);
        write_item(out, spelling, flag->help);
    }
}

static void write_usage(GString *out, const JxCommand *command)
{
    g_auto(GStrv) forms = g_strsplit(command->usage ? command->usage : "", "\n", -1);
    for (char **form = forms; *form && **form; form++) {
        g_string_append(out, ".B jobexec\n");
        write_text(out, *form);
        g_string_append(out, ".br\n");
    }
}

static void write_command(GString *out, const JxCommand *command)
{
    g_string_append_printf(out, ".SS %s\n", command->name);
    write_usage(out, command);
    g_string_append(out, ".PP\n");
    write_text(out, command->description);
    if (command->job_options == JX_ALL_JOB_OPTIONS)
        write_text(out, "It takes the JOB OPTIONS below.");
    if (command->job_options == JX_HOST_JOB_OPTIONS)
        write_text(out, "It takes those of the JOB OPTIONS below that need no container.");
    g_autoptr(GArray) sections = jx_command_sections(command);
    if (command->flags)
        write_flags(out, &g_array_index(sections, JxFlagSection, 0));
    g_string_append(out, ".PP\n.RS 4\n.EX\n");
    write_text(out, command->example);
    g_string_append(out, ".EE\n.RE\n");
}

static void write_exit_codes(GString *out)
{
    g_string_append(out, ".SH EXIT STATUS\n");
    write_text(
        out, "run and lease give the job's own exit code, and batch and workflow give 0, or 1 when "
             "a job failed. Otherwise:");
    write_item(out, "124", "The job reached --timeout or --idle-timeout, or --accel-wait ran out.");
    write_item(out, "125",
               "The input is invalid, jobexec or the engine failed, or the status is unknown.");
    write_item(out, "126, 127", "The job's command cannot be run, or was not found.");
    write_item(out, "128+N", "Signal N cancelled the job; 141 when the reader of its output left.");
}

static void write_environment(GString *out)
{
    g_string_append(out, ".SH ENVIRONMENT\n");
    write_item(out, "DOCKER_HOST, DOCKER_CONTEXT, DOCKER_TLS_VERIFY, DOCKER_CERT_PATH",
               "The engine, chosen as Docker chooses it. -H ADDRESS before the command takes the "
               "place of DOCKER_HOST. With ssh://[USER@]HOST[:PORT], the whole command runs on "
               "that machine, in a copy of the workspace, and its results come back.");
    write_item(out, "JOBEXEC_ENGINE",
               "Set in a job on the host, as JOB_SOCKET=ENGINE_SOCKET: the job's own socket, which "
               "is in DOCKER_HOST, and the engine behind it.");
    write_item(out, "JOBEXEC_WORKSPACE_LIMIT",
               "The largest workspace that travels; 2GiB by default.");
    write_item(out, "JOBEXEC_SILENCE_TIMEOUT",
               "How long the network to such a workspace may be silent; 1m by default.");
    write_item(out, "DOCKER_CONFIG, DOCKER_AUTH_CONFIG", "Registry logins, contexts and proxies.");
    write_item(out, "KUBECONFIG", "The cluster of --cluster.");
    write_item(out, "JOBEXEC_RUNTIME_DIR",
               "Where this machine's jobexec processes meet, for card leases and concurrency "
               "groups.");
    write_item(out, "JOBEXEC_SYSROOT", "A prefix for /sys, /proc and /dev when looking for cards.");
    write_item(out, "NO_COLOR", "Turns colour off.");
}

void jx_write_manual(GString *out)
{
    g_string_append(out, ".TH JOBEXEC 1 \"\" \"jobexec " JX_VERSION "\" \"User Commands\"\n"
                         ".nh\n.ad l\n.SH NAME\njobexec \\- " JX_SUMMARY "\n.SH SYNOPSIS\n");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        write_usage(out, *command);
    g_string_append(out, ".SH DESCRIPTION\n");
    write_text(out, "jobexec " JX_SUMMARY ". " JX_PROMISE);
    g_string_append(out, ".SH COMMANDS\n");
    for (const JxCommand *const *command = jx_commands; *command; command++)
        write_command(out, *command);

    g_string_append(out, ".SH JOB OPTIONS\n");
    write_text(out, "Those that docker run has too mean the same here. Their long names are also "
                    "the keys of a job in a batch file.");
    g_autoptr(GArray) sections =
        jx_command_sections(&(JxCommand){.job_options = JX_ALL_JOB_OPTIONS});
    for (guint i = 0; i < sections->len; i++) {
        const JxFlagSection *section = &g_array_index(sections, JxFlagSection, i);
        g_string_append_printf(out, ".SS %s\n", section->title);
        write_flags(out, section);
    }
    write_exit_codes(out);
    write_environment(out);
    g_string_append(out, ".SH SEE ALSO\n.BR docker\\-run (1)\n");
}
