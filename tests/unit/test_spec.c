/* What Docker has too is compared with its client in tests/e2e/test_differential.py. */
#include "unit.h"

#include "base/files.h"
#include "base/tree.h"
#include "spec/finish.h"
#include "spec/options.h"
#include "spec/parse.h"
#include "spec/secrets.h"
#include "spec/variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *root; /* holds home/, and work/sub/; tests start in work/ */

static void enter(const char *folder)
{
    g_autofree char *path = g_build_filename(root, folder, NULL);
    assert_true(jx_make_folder(path, NULL));
    assert_int_equal(chdir(path), 0);
}

static int set_up(void **state)
{
    g_autofree char *made = g_dir_make_tmp("spec-XXXXXX", NULL);
    root = realpath(made, NULL);
    g_autofree char *home = g_build_filename(root, "home/user", NULL);
    g_setenv("HOME", home, TRUE);
    g_setenv("MINE", "my value", TRUE);
    g_unsetenv("UNSET");
    enter("home/user");
    enter("work/sub");
    enter("work");
    return 0;
}

static int tear_down(void **state)
{
    bool removed = jx_remove_tree(root, NULL);
    g_free(root);
    return !removed;
}

/* Lines that ';' separates are layers: each is set on a copy of the one before. */
static JxSpec *build_on(JxSpec *start, const char *lines, GError **error)
{
    g_autoptr(JxSpec) spec = start;
    g_auto(GStrv) layers = g_strsplit(lines, ";", -1);
    for (char **line = layers; *line; line++) {
        JxSpec *copy = jx_spec_copy(spec);
        jx_spec_free(spec);
        spec = copy;
        g_auto(GStrv) words = NULL;
        assert_true(g_shell_parse_argv(*line, NULL, &words, NULL));
        if (!jx_spec_parse(spec, (const char *const *)words, error))
            return NULL;
    }
    return jx_spec_finish(spec, error) ? g_steal_pointer(&spec) : NULL;
}

static JxSpec *build(const char *lines)
{
    g_autoptr(GError) error = NULL;
    JxSpec *spec = build_on(jx_spec_new(), lines, &error);
    if (!spec)
        fail_msg("%s: %s", lines, error->message);
    return spec;
}

/* In `expected`, ' stands for " and @ for the root. */
static void assert_like(const char *actual, const char *expected)
{
    g_autoptr(GString) text = g_string_new(expected);
    g_string_replace(text, "'", "\"", 0);
    g_string_replace(text, "@", root, 0);
    assert_string_equal(actual, text->str);
}

static void assert_request(const char *lines, const char *path, const char *expected)
{
    g_autoptr(JxSpec) spec = build(lines);
    const json_t *value = jx_json_at(spec->request, path);
    g_autofree char *text = jx_json_dump(value ? value : json_null(), JSON_COMPACT);
    assert_like(text, expected);
}

static void assert_workspace(const char *line, const char *expected)
{
    g_autoptr(JxSpec) spec = build(line);
    g_autofree char *text = g_strjoin(" ", spec->workspace_source, spec->workspace_target, NULL);
    assert_like(text, expected);
}

static void assert_refused(const char *line, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(JxSpec) spec = build_on(jx_spec_new(), line, &error);
    if (spec || !strstr(error->message, part))
        fail_msg("%s: %s", line, spec ? "accepted" : error->message);
}

static void the_table_has_each_name_and_letter_once(void **state)
{
    bool letters[128] = {0};
    for (const JxOptionGroup *group = jx_option_groups; group->title; group++) {
        for (const JxOption *option = group->options; option->flag.name; option++) {
            assert_ptr_equal(jx_option_find(option->flag.name), option);
            assert_int_equal(option->kind == JX_OPTION_SWITCH, option->flag.value == NULL);
            assert_false(option->flag.letter && letters[(int)option->flag.letter]);
            letters[(int)option->flag.letter] = true;
        }
    }
}

static void reads_both_forms(void **state)
{
    assert_request("--image img -- -x y", "Cmd", "['-x','y']");
    assert_request("--image img ls -l", "Cmd", "['ls','-l']");
    assert_request("img ls --image x", "Cmd", "['ls','--image','x']");
    assert_request("--image img", "HostConfig.Mounts",
                   "[{'Type':'bind','Source':'@/work','Target':'/workspace'}]");
    assert_request("img", "HostConfig", "{'NetworkMode':'default'}");
    assert_request("--image img", "WorkingDir", "'/workspace'");
    assert_request("--image img -w sub", "WorkingDir", "'/workspace/sub'");
    assert_request("--image img --no-workspace", "WorkingDir", "null");
    assert_request("--cluster --workspace-claim a;--workspace-claim b --image img", "WorkingDir",
                   "'/workspace'");
    assert_request("--image img --cluster --workspace-claim a", "HostConfig.Mounts", "null");
}

static void finds_the_workspace(void **state)
{
    assert_int_equal(symlink("work", "../link"), 0);
    assert_workspace("--image img", "@/work /workspace");
    assert_workspace("--image img --no-workspace", "");
    assert_workspace("--workspace sub:/src/ img", "@/work/sub /src");
    assert_workspace("--image img -v ./sub:/workspace", "@/work/sub /workspace");
    assert_workspace("-v ./sub:/a -v ..:/b -v ../link:/c img", "@/work /c");
    assert_workspace("-v ./sub:/a --mount type=bind,src=..,dst=/b img", "@/work /b/work");
    assert_workspace("-v /:/host:ro -v /usr:/usr -v data:/data img", "");
}

static void never_mounts_home_or_the_root_unasked(void **state)
{
    static const char *const folders[] = {"home/user", "home", "../../../../../../../.."};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        enter(folders[i]);
        g_autoptr(JxSpec) spec = build("--image img");
        assert_null(jx_json_at(spec->request, "HostConfig.Mounts"));
        assert_int_equal(spec->notices->len, 1);
    }
    enter("home/user");
    assert_workspace("--image img --workspace .", "@/home/user /workspace");
    enter("work");
}

static void a_removed_folder_is_not_the_root(void **state)
{
    enter("gone");
    assert_int_equal(rmdir("../gone"), 0);
    assert_refused("--image img", "no longer exists");
    assert_refused("-v .:/w img", "no longer exists");
    enter("work");
}

static void settles_removal(void **state)
{
    static const struct {
        const char *line;
        bool remove;
    } cases[] = {
        {"img", true},
        {"--keep img", false},
        {"--name ab img", false},
        {"-d img", false},
        {"--cidfile id img", false},
        {"-d --name ab --rm img", true},
        {"--rm;--keep i", false},
        {"--keep;--rm img", true},
        {"--keep --keep=false img", true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(JxSpec) spec = build(cases[i].line);
        assert_int_equal(spec->remove, cases[i].remove);
    }
}

static void a_copy_overrides_its_defaults(void **state)
{
    assert_true(g_file_set_contents("vars", "A=file\nB=file\n", -1, NULL));
    assert_request("-e A=1 --env-file vars img", "Env", "['A=1','B=file']");
    assert_request("-e A=1 -e C=1;--env-file vars img", "Env", "['A=file','C=1','B=file']");
    assert_request("-v /a:/x -v /b:/y;-v /c:/x/ img", "HostConfig.Binds", "['/b:/y','/c:/x/']");
    assert_request("--net host;--net none img", "HostConfig.NetworkMode", "'none'");
    assert_request("--health-cmd x;--no-healthcheck img", "Healthcheck", "{'Test':['NONE']}");
    assert_request("--cap-add a;--cap-add b img", "HostConfig.CapAdd", "['a','b']");
    assert_workspace("--no-workspace;--workspace sub --image img", "@/work/sub /workspace");
    assert_workspace("--workspace sub;--no-workspace --image img", "");
    g_autoptr(JxSpec) spec = build("--accel habana:2 --gpus all --timeout 1h;"
                                   "--accel none --gpus 1 --timeout 1us img");
    assert_null(spec->accel);
    assert_int_equal(spec->timeout_ms, 1);
    assert_int_equal(json_array_size(jx_json_at(spec->request, "HostConfig.DeviceRequests")), 1);
}

static void takes_gpu_lists_without_inner_quotes(void **state)
{
    assert_request("--gpus device=0,1,capabilities=compute,utility img",
                   "HostConfig.DeviceRequests",
                   "[{'Driver':'','Count':0,'DeviceIDs':['0','1'],"
                   "'Capabilities':[['compute','utility','gpu']],'Options':{}}]");
}

static void keeps_secrets_out_of_the_request(void **state)
{
    g_autoptr(JxSpec) spec = build("--secret A=old -e MINE=x --secret MINE --secret A=new img");
    assert_int_equal(spec->secrets->len, 2);
    assert_string_equal(spec->secrets->pdata[0], "MINE=my value");
    assert_string_equal(spec->secrets->pdata[1], "A=new");
    assert_int_equal(json_array_size(jx_json_at(spec->request, "Env")), 0);
}

static char *read_variables(const char *content, GPtrArray *(*read)(const char *, GError **))
{
    assert_true(g_file_set_contents("vars", content, -1, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) entries = read("vars", &error);
    if (!entries)
        return g_strdup(error->message);
    g_ptr_array_add(entries, NULL);
    return g_strjoinv("|", (char **)entries->pdata);
}

static void reads_files_as_people_save_them(void **state)
{
    static const char *const cases[][2] = {
        {"\xEF\xBB\xBF"
         "A=1\r\n\r\n # note\r\n\tB= \"é\" # c \r\nMINE\r\nUNSET\r\nC=",
         "A=1|B= \"é\" # c |MINE=my value|C="},
        {"A=1\rB=2\r", "A=1|B=2"},
        {"A=1\n export B=2\n", "vars:2:8: a blank in a name"},
        {"=1", "vars:1:1: a name is missing"},
        {"A=\xe9\n", "vars:1:3: this is not UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = read_variables(cases[i][0], jx_variables_read);
        text[g_str_has_prefix(text, "vars:") ? MIN(strlen(text), strlen(cases[i][1]))
                                             : strlen(text)] = '\0';
        assert_string_equal(text, cases[i][1]);
    }
}

static void reads_secret_files_as_dotenv_or_refuses(void **state)
{
    static const char *const cases[][2] = {
        {"export A=\"a b\" \nB='\"'\nexport\t C=c#d\nD=#e", "A=a b|B=\"|C=c#d|D=#e"},
        {"A=\"a #b\" # prod\nB='b'#c\nC= c \t\nD= 'd'", "A=a #b|B=b|C=c|D=d"},
        {"A=\"one\n# two\n\nC=three\"\nB=b\n", "A=one\n# two\n\nC=three|B=b"},
        {"A='one\r\ntwo'\r\nB=b\r\n", "A=one\ntwo|B=b"},
        {"A='one\rtwo'\rB=b\r", "A=one\ntwo|B=b"},
        {"A=\"a\\nb\"\nB=\nC=abcd\nOPT=\nD=\"=\"", "A=a\\nb|B=|C=abcd|OPT=|D=="},
        {"A=\"QUJDREVG\"\nR0hJSks=\nB=QUJDREVG\nR0hJSks=''",
         "A=QUJDREVG|R0hJSks=|B=QUJDREVG|R0hJSks="},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = read_variables(cases[i][0], jx_secrets_read);
        assert_string_equal(text, cases[i][1]);
    }
    static const char *const refused[][2] = {
        {"A=1\nTOK=hunter2 # prod\n", "vars:2:13: this '#'"},
        {"TOK= # hunter2\n", "vars:1:6: this '#'"},
        {"A='1\n2'\nTOK=\"hunter2\n", "vars:3:5: this quote is never closed"},
        {"TOK=\"a\nb\\\"hunter2\"\n", "vars:2:4: text follows"},
        {"KEY=first\nhunter2\n", "vars:2:1: "},
        {"KEY=QUJDREVG\nhunter2=\n", "vars:2:1: this line may be the end"},
        {"KEY=QUJDREVG\nhunter2abc==\n", "vars:2:1: "},
        {"KEY=QUJDREVG\nhunter2/a+b=\n", "vars:2:1: "},
        {"URL=https://example.test\n?hunter2=1\n", "vars:2:1: "},
        {"KEY={\n  \"a\": \"hunter2\"\n}\n", "vars:2:"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autofree char *text = read_variables(refused[i][0], jx_secrets_read);
        if (!g_str_has_prefix(text, refused[i][1]) || strstr(text, "hunter2"))
            fail_msg("case %zu gave: %s", i, text);
    }
}

static void refuses_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"-e A=1", "no image"},
        {"img:latest:latest", "img:latest:latest"},
        {"--shm-sze 1g img", "did you mean '--shm-size'"},
        {"--blkio-weight 10 img", "'--blkio-weight' is not supported"},
        {"--accel habanna img", "--accel: "},
        {"--seccomp-allow mbind,mbnid img", "mbnid"},
        {"--timeout soon img", "--timeout: 'soon' is not a duration"},
        {"--retries -1 img", "from 0 to 1000"},
        {"--keep --rm img", "--keep cannot be used with --rm"},
        {"--rm --restart always img", "--restart cannot"},
        {"-d --timeout 1m img", "--timeout cannot be used with --detach"},
        {"-i --retries 1 img", "--retries cannot be used with --interactive"},
        {"--secret UNSET img", "--secret: number 1: no variable of this name is set"},
        {"--secret A=1 -d img", "--secret cannot be used with --detach"},
        {"--secret A=1 --init=false img", "--init=false"},
        {"--secret A=1 --log-driver local img", "--log-driver"},
        {"--secret A=1 --restart always img", "--restart"},
        {"--cluster --workspace-claim a --workspace-claim b img", "given twice"},
        {"--cpus 1/0 img", "a number of processors"},
        {"--cpus 1/2/3 img", "a number of processors"},
        {"--namespace n img", "--namespace needs --cluster"},
        {"--disable-content-trust=false img", "checks no signatures"},
        {"--workspace absent img", "No such file"},
        {"--workspace . --no-workspace img", "not both"},
        {"--workspace .:/w --tmpfs /w img", "mounted at /w already"},
        {"-w sub img", "--workdir: 'sub'"},
        {"-v :/x img", "the source is empty"},
        {"-v data/set:/x img", "starts with '/' or './'"},
        {"-v /a:/x -v /b:/x img", "mounted at /x already"},
        {"--mount type=bind,sorce=/a,dst=/x img", "did you mean 'source'"},
        {"--mount dst=/x,tmpfs-size=1g img", "tmpfs-size has no meaning for type=volume"},
        {"--gpus count=2,device=0 img", "either a count or"},
        {"--ulimit memlok=1 img", "did you mean 'memlock'"},
        {"--network-alias a img", "a --network of your own"},
        {"-e A=\xff img", "--env: not UTF-8"},
        {"img echo \xff", "word 2 of the command"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void lint_reads_no_file_and_no_variable(void **state)
{
    g_autoptr(JxSpec) spec = build_on(
        jx_spec_new_lint(),
        "--workspace absent;--no-workspace --env-file absent --secret UNSET --secret-file absent "
        "--security-opt seccomp=absent --namespace n -w sub",
        NULL);
    assert_non_null(spec);
    assert_null(build_on(jx_spec_new_lint(), "--memory lots", NULL));
}

static void tells_what_was_given(void **state)
{
    g_autoptr(JxSpec) spec =
        build("--net host -eA -eB -t -t=false --init=false -v ./absent:/a -v ./sub:/b img");
    g_autofree const char **names = jx_spec_given_names(spec);
    assert_true(g_strv_equal(names, (const char *[]){"network", "env", "init", "volume", NULL}));
    assert_int_equal(spec->notices->len, 1);
    assert_non_null(strstr(spec->notices->pdata[0], "/work/absent does not exist"));
}

/* Whatever is set, the outcome is an error or a request that can be sent, and a copy agrees. */
static void survives_random_options(void **state)
{
    static const char *const pieces[] = {
        "",      "a",    "/a",   ".",  ":",     "=",    ",",    "\"",    "-",
        "1",     "-1",   "80",   "g",  "s",     "host", "true", "all",   "device",
        "type=", "bind", "dst=", "ro", "[::1]", "/udp", "é",    "name=", "nofile",
    };
    g_autofree const char **names = jx_option_names();
    unsigned finished = 0;
    for (guint32 seed = 0; seed < 3000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(JxSpec) spec = jx_spec_new();
        assert_true(jx_spec_set(spec, "image", "img", NULL));
        for (int i = 0; i < 12; i++) {
            g_autoptr(GString) value = g_string_new(NULL);
            for (int count = g_rand_int_range(random, 1, 5); count > 0; count--)
                g_string_append(value, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
            const char *name =
                names[g_rand_int_range(random, 0, (int)g_strv_length((char **)names))];
            g_autoptr(GError) error = NULL;
            bool accepted = jx_spec_set(spec, name, value->str, &error);
            assert_int_equal(accepted, error == NULL);
        }
        g_autoptr(JxSpec) copy = jx_spec_copy(spec);
        bool valid = jx_spec_finish(spec, NULL);
        assert_int_equal(jx_spec_finish(copy, NULL), valid);
        assert_true(json_equal(spec->request, copy->request));
        finished += valid;
    }
    assert_in_range(finished, 500, 2999);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_has_each_name_and_letter_once),
        cmocka_unit_test(reads_both_forms),
        cmocka_unit_test(finds_the_workspace),
        cmocka_unit_test(never_mounts_home_or_the_root_unasked),
        cmocka_unit_test(a_removed_folder_is_not_the_root),
        cmocka_unit_test(settles_removal),
        cmocka_unit_test(a_copy_overrides_its_defaults),
        cmocka_unit_test(takes_gpu_lists_without_inner_quotes),
        cmocka_unit_test(keeps_secrets_out_of_the_request),
        cmocka_unit_test(reads_files_as_people_save_them),
        cmocka_unit_test(reads_secret_files_as_dotenv_or_refuses),
        cmocka_unit_test(refuses_with_the_cause),
        cmocka_unit_test(lint_reads_no_file_and_no_variable),
        cmocka_unit_test(tells_what_was_given),
        cmocka_unit_test(survives_random_options),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
