/* `jobexec batch`: reads its flags and its file, and hands the jobs to the runner. */
#include "batch/batch.h"
#include "command.h"
#include "console.h"
#include "plan.h"

#include "keeper/all_targets.h"

#include <stdio.h>
#include <unistd.h>

static const JxFlag flags[] = {
    JX_PLAN_FLAGS,
    {"fail-fast", 0, NULL, "Cancel the run when a job fails"},
    {"host", 0, NULL, "Run the jobs on this machine, with no container"},
    {"reuse", 0, NULL, "Let jobs with equal container settings share a live container"},
    {0},
};

static int run(const JxArguments *arguments, GError **error)
{
    const char *path = arguments->operands[0];
    if (!path || arguments->operands[1]) {
        jx_fail(error, JX_ERROR_INVALID,
                "batch takes one file, or - for a shell command on each line of stdin");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(JxTargets) targets = jx_all_targets(
        &(JxTargetSettings){JX_OWN_PROGRAM, .resumes = jx_arguments_switch(arguments, "resume")});
    JxBatchOptions options = {
        .targets = targets,
        .job_options = arguments->job_options,
        .open_files = jx_allow_many_descriptors(),
        .host = jx_arguments_switch(arguments, "host"),
        .reuse = jx_arguments_switch(arguments, "reuse"),
        .fail_fast = jx_arguments_switch(arguments, "fail-fast"),
        .resume = jx_arguments_switch(arguments, "resume"),
        .dry_run = jx_arguments_switch(arguments, "dry-run"),
        .limited = jx_arguments_value(arguments, "jobs") != NULL,
    };
    g_autofree const char **selected = jx_arguments_values(arguments, "job");
    g_autoptr(JxProblems) problems = jx_problems_new();
    g_autoptr(JxBatch) batch = g_str_equal(path, "-")
                                   ? jx_batch_load_lines(STDIN_FILENO, "stdin", &options, problems)
                                   : jx_batch_load_file(path, &options, problems);
    bool ready = batch && jx_batch_make_ready(batch, selected, problems);

    g_autofree char *found = jx_problems_format(problems, JX_PROBLEM_ERROR);
    g_autofree char *text = jx_safe_message(found);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++)
        fprintf(stderr, "jobexec: %s\n", *line);
    return ready ? jx_run_plan("batch", arguments, targets, jx_batch_settings(batch), error)
                 : JX_EXIT_FAILURE;
}

const JxCommand jx_command_batch = {
    .name = "batch",
    .summary = "Run many jobs from one file, filling the machine's cards",
    .usage = "batch [OPTIONS] FILE.yml\n"
             "batch (--image IMAGE | --host) [OPTIONS] -",
    .description = "Runs the jobs of a batch file, or a shell command from each line of stdin. A "
                   "job starts as soon as its needs and its cards allow. The options of run are "
                   "defaults for every job. NAME=VALUE lines that a job writes to the file "
                   "$JOBEXEC_OUTPUT become columns of results.csv in the --out folder. Without -j, "
                   "jobs with cards fill the cards, and the "
                   "others run one to a processor, from 4 to 32 at once. The exit code is 1 if a "
                   "job failed, and 125 if the input is invalid and nothing ran.",
    .example = "jobexec batch nightly.yml --out results --resume\n"
               "ls tests/*.sh | jobexec batch --image trainer:1.17 --accel habana:1 -",
    .flags = flags,
    .job_options = JX_ALL_JOB_OPTIONS,
    .run = run,
};
