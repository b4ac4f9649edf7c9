/* The checks of workflows and actions. In each sample a '^' stands before the place of the one
 * finding that is expected. */
#include "unit.h"

#include "workflow/model/action_yaml.h"
#include "workflow/model/workflow_yaml.h"

#include <string.h>

#define JOBS "jobs: {a: {runs-on: x, steps: [run: x]}}\n"
#define JOB "on: push\njobs:\n a:\n  runs-on: x\n  steps: [run: x]\n  "
#define STEP "on: push\njobs:\n a:\n  runs-on: x\n  steps:\n  - "
#define SCRIPT STEP "run: |\n     "
#define NEXT "\n     "
#define COMPOSITE "runs:\n using: composite\n steps:\n - "

typedef struct {
    const char *text;
    const char *finding; /* a pattern for what follows the place; NULL for none */
} Sample;

static char *expected_of(const Sample *sample)
{
    const char *mark = strchr(sample->text, '^');
    if (!sample->finding)
        return g_strdup("");
    g_autofree char *before = g_strndup(sample->text, mark - sample->text);
    g_auto(GStrv) lines = g_strsplit(before, "\n", -1);
    guint line = g_strv_length(lines);
    return g_strdup_printf("f:%u:%zu: %s\n", MAX(line, 1), line ? strlen(lines[line - 1]) + 1 : 1,
                           sample->finding);
}

static void expect_all(const Sample *samples, size_t count)
{
    for (const Sample *sample = samples; sample < samples + count; sample++) {
        g_autoptr(GString) text = g_string_new(sample->text);
        g_string_replace(text, "^", "", 1);
        JxYamlFile *file = jx_yaml_parse(text->str, "f", &jx_workflow_yaml_rules, NULL);
        if (!file)
            fail_msg("not YAML: %s", text->str);
        g_autoptr(JxProblems) problems = jx_problems_new();
        if (jx_yaml_get(jx_yaml_root(file), "runs"))
            jx_action_free(jx_action_new(file, problems));
        else
            jx_workflow_free(jx_workflow_new(file, NULL, problems));
        g_autofree char *got = jx_problems_format(problems, JX_PROBLEM_SCRIPT);
        g_autofree char *wanted = expected_of(sample);
        if (!g_pattern_match_simple(wanted, got) || strchr(got, '\n') != strrchr(got, '\n'))
            fail_msg("%s\ngave %s\n not %s", text->str, got, wanted);
    }
}

#define EXPECT(...)                                \
    static const Sample samples[] = {__VA_ARGS__}; \
    expect_all(samples, G_N_ELEMENTS(samples))

/* clang-format off */
static void events(void **state)
{
    EXPECT(
        {"^" JOBS, "the workflow has no 'on'"},
        {JOBS "on: [push, ^pul_request]", "unknown event*did you mean 'pull_request'?"},
        {JOBS "on: {push: {^branch: a}}", "warning: unknown key*no effect*'branches'?"},
        {JOBS "on: {workflow_dispatch: {^branches: [a]}}", "warning: unknown key*"},
        {JOBS "on: {workflow_dispatch: {inputs: {a: {^name: A}, b: }}}", "warning: unknown key*"},
        {JOBS "on: {workflow_call: {^branches: [a]}}", "unknown key*"},
        {JOBS "on: {push: {paths: a, ^paths-ignore: b}}", "*cannot be combined*"},
        {JOBS "on: {pull_request: {types: [closed, ^opend]}}", "warning: *mean 'opened'?"},
        {JOBS "on: push\npermissions: {pages: write, ^content: read}", "unknown*mean 'contents'?"},
        {JOBS "on: push\npermissions: {^telepathy: read}", "warning: unknown permission*"},
        {JOBS "on: {push: {tags: ^['!a']}}", "warning: *nothing matches*"},
        {JOBS "on: {schedule: [cron: '*/5 1-3,7/2 * JAN-mar sun']}"},
        {JOBS "on: {schedule: [cron: '0 ^24 * * *']}", "cron: '24' is not a valid hour*"},
        {JOBS "on: {schedule: [cron: '0 0 ^5-1 * *']}", "*day of the month*"},
        {JOBS "on: {schedule: [cron: '^*/0 0 * * *']}", "*minute*"},
        {JOBS "on: {schedule: [cron: '^@daily']}", "cron takes 5 fields*"},
        {JOBS "on: {workflow_call: {inputs: {a: ^{default: 1}}}}", "'a' has no 'type'"},
        {JOBS "on: {workflow_dispatch: {inputs: {a: ^{type: choice}}}}", "*needs 'options'"},
        {JOBS "on: {workflow_dispatch: {inputs: {a: {type: boolean, default: ^no}}}}", "*boolean*"},
        {JOBS "on: {workflow_call: {inputs: {a: {type: number, default: ^many}}}}", "*a number*"},
        {JOBS "on: {workflow_dispatch: {inputs: {a: {type: ^int}}}}", "'type' cannot be 'int'*"},
        {JOBS "on: {workflow_call: {outputs: {a: {value: '${{ ^jobs.b.x }}'}}}}", "warning: jobs.b*"});
}

static void jobs(void **state)
{
    EXPECT(
        {"on: push\njobs: {a: ^{steps: [run: x]}}", "job 'a' has no 'runs-on'"},
        {"on: push\njobs: {^1a: {uses: o/r/w.yml@v}}", "*not a valid id*"},
        {"on: push\njobs: {a: {uses: o/r/w.yml@v, ^env: {}}}", "unknown key 'env'*"},
        {"on: push\njobs: {a: {uses: ^o/r@v}}", "*names a workflow file*"},
        {"on: push\njobs: {a: {runs-on: ^macos-15, steps: [run: x]}}", "warning: *Linux"},
        {JOB "needs: ^b", "*no such job*"},
        {JOB "needs: ^[B]\n b: {needs: a, uses: o/r/w.yml@v}", "*cycle: a -> b -> a"},
        {JOB "if: ^needs.b.result", "needs.b is always empty*"},
        {JOB "if: true && ^matrix.x", "the context 'matrix' is not available*"},
        {JOB "if: ^hashFiles('x')", "hashFiles() is not available*"},
        {JOB "if: success(^'b')", "needs.b is always empty*"},
        {JOB "if: ^always", "'always' is a function*"},
        {JOB "if: ^${{ 1 }} == 2", "warning: *counts as true*"},
        {JOB "env: {A: '${{ ^env.B }}'}", "the context 'env'*"},
        {JOB "env: {A: ^[1]}", "'A' must be a string, not a list"},
        {JOB "env: ${{ fromJSON(vars.ALL) }}"},
        {JOB "timeout-minutes: 0.5"},
        {JOB "timeout-minutes: ^0", "*more than 0*"},
        {JOB "continue-on-error: ^yes", "*true or false, not a string"},
        {JOB "^<<: {name: x}", "workflows have no '<<'*"},
        {JOB "container: {image: a, credentials: {password: '${{ secrets.P }}'}}"},
        {JOB "container: ^a:latest:latest", "*more than one tag"},
        {JOB "services: {db: {image: ^Redis}}", "*invalid reference*"},
        {JOB "container: {image: 'docker://a', options: '--gpus ${{ vars.N }}'}"},
        {JOB "container: {image: '', options: --shm-size \"16gb\" --env-file /nowhere}"},
        {JOB "container: {image: a, options: ^--shm-sise 1g}", "warning: *--shm-size*"},
        {JOB "container: {image: a, options: ^--accel nvidia:1}", "warning: *GitHub's runner*"},
        {JOB "container: {image: a, options: ^--health-cmd 'a -z'}", "warning: *double quotes*"},
        {JOB "strategy: {matrix: ^{a: [1], exclude: [a: 1]}}", "warning: *runs once*"},
        {JOB "container: {image: a, options: ^\"-t\\n-i\"}", "warning: *line break*"},
        {JOB "container: ${{ ^secrets.P }}", "the context 'secrets'*"},
        {JOB "concurrency: {group: a, queue: max, cancel-in-progress: ^true}", "*queue: max*"},
        {JOB "strategy: {matrix: {a: ^[]}}", "*"},
        {JOB "strategy: {matrix: ^{a: &a [1,2,3,4,5,6,7], b: *a, c: *a}}", "*256*"},
        {JOB "strategy: {matrix: {include: [os: a]}}\n  name: ${{ ^matrix.oss }}", "warning: *'os'?"},
        {JOB "strategy: {matrix: '${{ fromJSON(vars.M) }}'}\n  name: ${{ matrix.any }}"});
}

static void steps(void **state)
{
    EXPECT(
        {STEP "^name: x", "a step needs 'run' or 'uses'"},
        {STEP "^make", "a step must be a map, not a string"},
        {STEP "run: x\n    ^uses: a/b@c", "*not both*"},
        {STEP "{run: x, ^with: {}}", "unknown key 'with'*"},
        {STEP "uses: ^a/b", "*not valid for 'uses'*"},
        {STEP "uses: ^a/b/../../c@d", "*not valid for 'uses'*"},
        {STEP "uses: ^a/b@${{ env.V }}", "'uses' cannot hold an expression"},
        {STEP "{run: x, id: a}\n  - {run: x, id: ^A}", "an earlier step has the id*"},
        {STEP "{run: '${{ ^steps.a.outcome }}', id: a}", "warning: steps.a*"},
        {STEP "{run: x, if: \"^failure('a')\"}", "*only in a job's 'if'"},
        {STEP "^run:\u00a0x", "*no-break space*"},
        {STEP "{run: x, if: ^secrets.A}", "the context 'secrets'*"},
        {STEP "{run: x, shell: ^zsh}", "*needs {0}*"},
        {STEP "{run: x, shell: ^'sh -c \"{ . {0}; }\"'}", "*a single brace*"},
        {STEP "run: ^''", "warning: *empty"},
        {STEP "uses: $/a"},
        {STEP "{run: x, ^background: true}", "warning: 'background' is valid on GitHub*"},
        {STEP "^wait-all:", "warning: 'wait-all'*"});
}

static void docker_lines(void **state)
{
    EXPECT(
        {SCRIPT "sudo -E timeout 10m /usr/bin/docker pull ^A", "docker pull: invalid reference*"},
        {SCRIPT "docker run --rm ^\\ " NEXT "image", "*no space after it"},
        {SCRIPT "docker run --accel habana --image a ./Test.sh"},
        {SCRIPT "docker pull -q ^a:b:c", "docker pull: invalid reference*"},
        {SCRIPT "docker pull a ^b", "*one image"},
        {SCRIPT "docker pull a 2>&1 >log | tee x; docker pull a:$TAG:x ; docker pull ${{ env.I }}"},
        {SCRIPT "if ! sudo X=1 docker image pull ^'A'; then :; fi", "docker pull: *"},
        {SCRIPT "id=\"$(docker run -d \\" NEXT " -e A=$B ^--rmm a)\"", "*did you mean '--rm'?"},
        {SCRIPT "docker run --name \"a${{ env['X'] }}\" -m ^lots a", "docker run: --memory*"},
        {SCRIPT "docker run -itv $PWD:/w --net=host a:1 --nonsense 'A:b:c'"},
        {SCRIPT "docker run $FLAGS --nonsense; docker run --$X; docker run \"${ALL[@]}\" A"},
        {SCRIPT "docker ^run --rm" NEXT "  a", "*no image is given*"},
        {SCRIPT "docker run ^--mac-address x a", "warning: docker run: *"},
        {SCRIPT "# docker pull A" NEXT "echo docker pull A 'x; docker pull A'"},
        {SCRIPT "cat <<-'E' && :" NEXT "docker pull A" NEXT "E" NEXT "docker pull ^B", "*'B'*"},
        {SCRIPT "echo $'\\'' $((1 << 2))" NEXT "docker pull ^B", "*'B'*"},
        {STEP "{shell: python, run: docker pull A}"});
}

static void actions(void **state)
{
    EXPECT(
        {"runs: {using: ^node8, main: a}", "'runs' needs 'using'*"},
        {"runs: ^{using: node20}", "'runs' has no 'main'"},
        {"branding: {icon: x}\nruns: {using: docker, image: Dockerfile, post-if: failure()}"},
        {COMPOSITE "^run: x", "*has no 'shell'"},
        {COMPOSITE "{shell: sh, run: '${{ ^secrets.A }}'}", "the context 'secrets'*"},
        {COMPOSITE "{shell: sh, run: x, ^timeout-minutes: 1}", "unknown key*"},
        {COMPOSITE "{uses: ./a, with: {b: '${{ ^inputs.c }}'}}", "warning: inputs.c*"});
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events),       cmocka_unit_test(jobs),    cmocka_unit_test(steps),
        cmocka_unit_test(docker_lines), cmocka_unit_test(actions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
