#include "command.h"
#include "run.h"

#include "base/owner.h"
#include "base/units.h"
#include "session/session.h"
#include "spec/finish.h"
#include "spec/parse.h"

static bool set_reservation(JxSpec *spec, const JxArguments *arguments, GError **error)
{
    const char *duration = jx_arguments_value(arguments, "for");
    const char *process = jx_arguments_value(arguments, "while");
    if (duration && process)
        return jx_fail(error, JX_ERROR_INVALID, "--for cannot be used with --while: give one");
    if (!arguments->operands[0] == !(duration || process))
        return jx_fail(error, JX_ERROR_INVALID, "give %s a command, --for DURATION or --while PID",
                       arguments->operands[0] ? "only one of" : "either");
    if (duration && !jx_parse_time_limit(duration, &spec->reserved_ms, error)) {
        g_prefix_error(error, "--for: ");
        return false;
    }
    if (duration && !spec->reserved_ms)
        return jx_fail(error, JX_ERROR_INVALID, "--for: a reservation must last longer than 0s");
    gint64 number;
    if (!process)
        return true;
    if (g_ascii_string_to_signed(process, 10, 1, G_MAXINT, &number, NULL))
        spec->reserved_while = jx_owner_of((pid_t)number);
    return (spec->reserved_while && jx_owner_pid(spec->reserved_while)) ||
           jx_fail(error, JX_ERROR_INVALID, "--while: '%s' is not the id of a running process",
                   process);
}

static int lease(const JxArguments *arguments, GError **error)
{
    g_autoptr(JxSpec) spec = jx_spec_new_on_host();
    spec->inherits_input = true;
    if (!jx_spec_set_options(spec, arguments->job_options, error) ||
        !set_reservation(spec, arguments, error) ||
        !jx_spec_set_command(spec, (const char *const *)arguments->operands, error) ||
        !jx_spec_finish(spec, error))
        return JX_EXIT_FAILURE;
    return jx_run_in_foreground(g_steal_pointer(&spec), error);
}

static const JxFlag flags[] = {
    {"for", 0, "DURATION", "Reserve the cards for this long, print their variables, and return"},
    {"while", 0, "PID", "The same, for as long as this process runs"},
    {0},
};

const JxCommand jx_command_lease = {
    .name = "lease",
    .summary = "Run one job on this machine with no container, or reserve cards",
    .usage = "lease [OPTIONS] [--accel VENDOR:N] [--] COMMAND...\n"
             "lease --accel VENDOR:N (--for DURATION | --while PID)",
    .description = "Waits for the cards, and runs the command with variables that name them, such "
                   "as CUDA_VISIBLE_DEVICES. Without a container these are only advice: a program "
                   "that ignores them can still open other cards. The job ends with its caller, "
                   "and takes along all that it started. The exit code is as for run. No engine "
                   "is needed. The command reads your stdin. To end a reservation early, give "
                   "jobexec cancel the id that jobexec jobs shows.",
    .example = "jobexec lease --accel nvidia:2 --timeout 2h -- python train.py\n"
               "cards=$(jobexec lease --accel nvidia:1 --while $$) && export $cards",
    .flags = flags,
    .job_options = JX_HOST_JOB_OPTIONS,
    .flags_end_at_operand = true,
    .run = lease,
};
