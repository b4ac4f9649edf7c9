/* `jobexec workflow`: turns its flags into a run, and hands that to the runner. */
#include "command.h"
#include "console.h"
#include "plan.h"

#include "keeper/all_targets.h"
#include "spec/finish.h"
#include "spec/parse.h"
#include "spec/values.h"
#include "workflow/run/workflow_run.h"

#include <stdio.h>
#include <unistd.h>

static const JxFlag flags[] = {
    JX_PLAN_FLAGS,
    {"skip", 0, "ID", "Do not run this job, and go on as if it had passed"},
    {"event", 0, "NAME", "The event; by default workflow_dispatch if listed, else the first"},
    {"event-file", 0, "FILE", "The event's payload, as JSON, instead of one made from git"},
    {"base", 0, "REF", "Apply the branch and path filters to the changes since REF"},
    {"input", 0, "NAME=VALUE", "Give an input of workflow_dispatch or workflow_call"},
    {"var", 0, "NAME=VALUE", "Set a variable of the vars context"},
    {"env", 0, "NAME=VALUE", "Set an environment variable in every job"},
    {"secret", 0, "NAME[=VALUE]", "Give a secret; with no value, take it from the environment"},
    {"secret-file", 0, "FILE", "Give the secrets in a file of NAME=VALUE lines"},
    {"platform", 'P', "LABEL=host|IMAGE", "Say where jobs with this label run; it may be a glob"},
    {"accel", 'A', "LABEL=VENDOR:N", "Lease these cards for each job with this label"},
    {"accel-wait", 0, "DURATION", "Fail a job whose cards are not free after this long"},
    {"accel-all", 0, "N", "Let \"all cards\" mean N of them, in containers and in docker run"},
    {"accel-share", 0, "N", "Let up to N jobs that all say so share a card"},
    {"priority", 0, "N", "Higher goes first among the jobs that wait for cards: -100 to 100"},
    {"repository", 0, "OWNER/REPO=DIR|URL", "Take a repository from there, for uses and checkout"},
    {"stop-timeout", 0, "DURATION", "How long a step that is stopped has to end; 10s by default"},
    {"docker-socket", 0, NULL, "Mount the engine's socket in job containers and Docker actions"},
    {"shell-on-failure", 0, NULL, "Open a shell where a step fails, then retry, go on or stop"},
    {"cluster", 0, "CONTEXT", "Run container jobs as pods on Kubernetes", .value_optional = true},
    {"namespace", 0, "NAME", "The pods' namespace"},
    {"node-selector", 0, "KEY=VALUE", "Run pods only on nodes with this label"},
    {"toleration", 0, "KEY[=VALUE][:EFFECT]", "Let pods tolerate a taint"},
    {"runtime-class", 0, "NAME", "The pods' runtime class"},
    {"pull-secret", 0, "NAME", "A Secret with the registry's login, for pods"},
    {"pod-template", 0, "FILE", "YAML that is merged into each pod"},
    {NULL},
};

/* The list lasts as long as `lists`. */
static const char *const *values(const JxArguments *arguments, const char *flag, GPtrArray *lists)
{
    const char **list = jx_arguments_values(arguments, flag);
    g_ptr_array_add(lists, list);
    return list;
}

/* Those of these flags that were given, as words for a spec: they are job options too. */
static char **job_options(const JxArguments *arguments, const char *names)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (guint i = 0; i < arguments->flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(arguments->flags, JxGivenFlag, i);
        g_autofree char *word = g_strconcat(
            "--", given->flag->name, *given->value || !given->flag->value_optional ? "=" : "",
            given->value, NULL);
        if (jx_is_one_of(given->flag->name, names))
            g_strv_builder_add(words, word);
    }
    return g_strv_builder_end(words);
}

static bool check_cluster_options(const JxWorkflowRunRequest *request, GError **error)
{
    if (!request->cluster_options)
        return true;
    g_autoptr(JxSpec) spec = jx_spec_new();
    if (request->docker_socket)
        return jx_fail(error, JX_ERROR_INVALID, "--docker-socket has no meaning on a cluster");
    return jx_spec_parse_options(spec, request->cluster_options, error) &&
           jx_spec_parse_options(spec, request->card_options, error) &&
           jx_spec_set_operands(spec, (const char *[]){"any", NULL}, error) &&
           jx_spec_finish(spec, error) && jx_targets_check(request->targets, spec, error) &&
           (request->dry_run || jx_targets_connect(request->targets, JX_TARGET_KUBE, spec, error));
}

static int run_workflow(const JxArguments *arguments, GError **error)
{
    if (g_strv_length(arguments->operands) != 1) {
        jx_fail(error, JX_ERROR_INVALID, "name one workflow file: jobexec workflow FILE.yml");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autoptr(JxTargets) targets = jx_all_targets(&(JxTargetSettings){JX_OWN_PROGRAM});
    g_auto(GStrv) for_cards = job_options(arguments, "accel-wait|accel-all|accel-share|priority");
    g_auto(GStrv) for_pods = job_options(
        arguments,
        "cluster|namespace|node-selector|toleration|runtime-class|pull-secret|pod-template");
    JxWorkflowRunRequest request = {
        .targets = targets,
        .path = arguments->operands[0],
        .event = jx_arguments_value(arguments, "event"),
        .event_file = jx_arguments_value(arguments, "event-file"),
        .base = jx_arguments_value(arguments, "base"),
        .inputs = values(arguments, "input", lists),
        .vars = values(arguments, "var", lists),
        .env = values(arguments, "env", lists),
        .secrets = values(arguments, "secret", lists),
        .secret_files = values(arguments, "secret-file", lists),
        .platforms = values(arguments, "platform", lists),
        .accelerators = values(arguments, "accel", lists),
        .card_options = (const char *const *)for_cards,
        .cluster_options = *for_pods ? (const char *const *)for_pods : NULL,
        .skipped = values(arguments, "skip", lists),
        .repositories = values(arguments, "repository", lists),
        .selected = values(arguments, "job", lists),
        .out = jx_arguments_value(arguments, "out"),
        .program = program,
        .open_files = jx_allow_many_descriptors(),
        .limit_given = jx_arguments_value(arguments, "jobs") != NULL,
        .resume = jx_arguments_switch(arguments, "resume"),
        .dry_run = jx_arguments_switch(arguments, "dry-run"),
        .docker_socket = jx_arguments_switch(arguments, "docker-socket"),
        .shell_on_failure = jx_arguments_switch(arguments, "shell-on-failure"),
    };
    const char *grace = jx_arguments_value(arguments, "stop-timeout");
    g_autoptr(JxSpec) limits = jx_spec_new();
    if ((grace && !jx_spec_set(limits, "stop-timeout", grace, error)) ||
        !jx_spec_parse_options(limits, request.card_options, error) ||
        !check_cluster_options(&request, error))
        return JX_EXIT_FAILURE;
    request.stop_timeout_ms = limits->stop_timeout_ms;
    if (request.shell_on_failure && !(isatty(STDIN_FILENO) && isatty(STDERR_FILENO))) {
        fputs("jobexec: warning: --shell-on-failure is off, since this is not a terminal\n",
              stderr);
        request.shell_on_failure = false;
    }

    g_autoptr(JxWorkflowRun) run = jx_workflow_run_new(&request);
    bool ready = jx_workflow_run_prepare(run);
    g_autofree char *findings = jx_workflow_run_findings(run);
    g_autofree char *text = jx_safe_message(findings);
    fputs(text, stderr);
    return ready ? jx_run_plan("workflow", arguments, targets, jx_workflow_run_settings(run), error)
                 : JX_EXIT_FAILURE;
}

const JxCommand jx_command_workflow = {
    .name = "workflow",
    .summary = "Run a GitHub Actions workflow on this machine",
    .usage = "workflow [OPTIONS] FILE.yml",
    .description =
        "Runs the workflow on your files as they are now, committed or not. A job's `container` "
        "decides where it runs; without one, a -P for its label does; failing that, only a "
        "self-hosted job runs, on this machine. Jobs work on scratch copies and leave your "
        "checkout alone. Without -j, only one at a time runs on this machine.",
    .example = "jobexec workflow .github/workflows/tests.yml --secret HF_TOKEN\n"
               "jobexec workflow -A gpu=nvidia:2 --skip lint .github/workflows/gpu.yml\n"
               "jobexec workflow -P 'ubuntu-*=ubuntu:24.04' --event pull_request --base main "
               "ci.yml",
    .flags = flags,
    .run = run_workflow,
};
