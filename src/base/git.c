#include "base/git.h"

#include "base/files.h"
#include "base/program.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* The files are moved and may get another owner, which `git diff-index` would take for changes. */
#define STAT_SETTINGS "[core]\n\ttrustctime = false\n\tcheckStat = minimal\n"

static char *token_header(const char *token)
{
    g_autofree char *pair = g_strconcat("x-access-token:", token, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat("AUTHORIZATION: basic ", encoded, NULL);
}

char *jx_git_token_config(const JxGitToken *token)
{
    g_autofree char *header = token_header(token->token);
    g_autofree char *url = g_uri_escape_string(token->server_url, ":/@[]", FALSE);
    return g_strdup_printf("[http \"%s/\"]\n\textraheader = %s\n", url, header);
}

bool jx_git_add_config(const char *folder, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, ".git", "config", NULL);
    JX_AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 ? jx_fail_errno(error, "cannot write %s", path)
                  : jx_write_all(fd, text, strlen(text), path, error);
}

/* Where the host's name starts and ends in an HTTP address with a login; else NULL. */
static const char *find_host(const char *address, const char **end)
{
    if (!g_str_has_prefix(address, "https://") && !g_str_has_prefix(address, "http://"))
        return NULL;
    const char *start = strchr(address, '/') + 2;
    *end = strchrnul(start, '/');
    const char *at = memrchr(start, '@', *end - start);
    return at ? at + 1 : NULL;
}

char *jx_git_without_login(const char *address)
{
    const char *end, *host = find_host(address, &end);
    return host ? g_strdup_printf("%.*s//%s", (int)strcspn(address, "/"), address, host)
                : g_strdup(address);
}

char *jx_git_alternates_variable(const char *objects)
{
    /* Without the quotes, a colon would end the path. */
    g_autofree char *escaped = g_strescape(objects, NULL);
    return g_strdup_printf("GIT_ALTERNATE_OBJECT_DIRECTORIES=\"%s\"", escaped);
}

/* Settings go through the environment, since a command line is open to other users. */
static void add_setting(GPtrArray *env, guint *count, const char *key, const char *value)
{
    g_ptr_array_add(env, g_strdup_printf("GIT_CONFIG_KEY_%u=%s", *count, key));
    g_ptr_array_add(env, g_strdup_printf("GIT_CONFIG_VALUE_%u=%s", *count, value));
    ++*count;
}

static GPtrArray *environment_for(const JxGitCall *call)
{
    /* In a hook, the first six would point every command at the user's own repository. */
    static const char *const variables[] = {"GIT_DIR",
                                            "GIT_WORK_TREE",
                                            "GIT_INDEX_FILE",
                                            "GIT_OBJECT_DIRECTORY",
                                            "GIT_COMMON_DIR",
                                            "GIT_NAMESPACE",
                                            "GIT_TERMINAL_PROMPT=0",
                                            "GIT_OPTIONAL_LOCKS=0",
                                            "GIT_LFS_SKIP_SMUDGE=1"};
    static const char *const settings[][2] = {
        {"core.hooksPath", "/dev/null"}, {"core.fsmonitor", "false"},
        {"core.fsync", "none"},          {"gc.auto", "0"},
        {"maintenance.auto", "false"},   {"protocol.version", "2"},
        {"fetch.unpackLimit", "1"},      {"init.defaultBranch", "main"},
        {"http.lowSpeedLimit", "1"},     {"http.lowSpeedTime", "120"},
    };
    GPtrArray *env = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_ptr_array_add(env, g_strdup(variables[i]));
    for (const char *const *entry = call->env; entry && *entry; entry++)
        g_ptr_array_add(env, g_strdup(*entry));

    const char *inherited = g_getenv("GIT_CONFIG_COUNT");
    guint count = inherited ? (guint)g_ascii_strtoull(inherited, NULL, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        add_setting(env, &count, settings[i][0], settings[i][1]);
    if (call->token && *call->token->token) {
        g_autofree char *key = g_strdup_printf("http.%s/.extraheader", call->token->server_url);
        g_autofree char *header = token_header(call->token->token);
        add_setting(env, &count, key, header);
    }
    const char *host_end;
    if (call->address && find_host(call->address, &host_end)) {
        g_autofree char *server =
            g_strdup_printf("%.*s/", (int)(host_end - call->address), call->address);
        g_autofree char *key = g_strdup_printf("url.%s.insteadOf", server);
        g_autofree char *bare = jx_git_without_login(server);
        add_setting(env, &count, key, bare);
    }
    g_ptr_array_add(env, g_strdup_printf("GIT_CONFIG_COUNT=%u", count));
    g_ptr_array_add(env, NULL);
    return env;
}

GString *jx_git_call(const JxGitCall *call, const char *const *words, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "git");
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GPtrArray) env = environment_for(call);
    return jx_program_output(
        &(JxProgramCall){
            .argv = (const char *const *)argv,
            .env = (const char *const *)env->pdata,
            .folder = call->folder,
            .input = call->input ? call->input->str : NULL,
            .input_length = call->input ? call->input->len : 0,
            .own_session = true,
        },
        error);
}

bool jx_git_run(const JxGitCall *call, const char *const *words, GError **error)
{
    g_autoptr(GString) output = jx_git_call(call, words, error);
    return output != NULL;
}

bool jx_git(const char *folder, const char *const *words, GError **error)
{
    return jx_git_run(&(JxGitCall){folder}, words, error);
}

GString *jx_git_output(const char *folder, const char *const *words, GError **error)
{
    return jx_git_call(&(JxGitCall){folder}, words, error);
}

char *jx_git_line(const char *folder, const char *const *words)
{
    g_autoptr(GString) output = jx_git_output(folder, words, NULL);
    return output ? g_strndup(output->str, strcspn(output->str, "\n")) : NULL;
}

bool jx_git_is_commit_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    return !text[length] && (length == 40 || length == 64);
}

static bool has_entry(const char *location, const char *name)
{
    g_autofree char *path = g_build_filename(location, name, NULL);
    return g_path_is_absolute(location) && g_file_test(path, G_FILE_TEST_EXISTS);
}

bool jx_git_is_working_tree(const char *location)
{
    return has_entry(location, ".git");
}

bool jx_git_has_files(const char *location)
{
    return has_entry(location, ".git") ||
           (has_entry(location, ".") &&
            !(has_entry(location, "HEAD") && has_entry(location, "objects")));
}

static JxRevision *revision_new(const char *commit, const char *ref)
{
    JxRevision *revision = g_new(JxRevision, 1);
    *revision = (JxRevision){g_ascii_strdown(commit ? commit : "", -1), g_strdup(ref ? ref : "")};
    return revision;
}

void jx_revision_free(JxRevision *revision)
{
    if (!revision)
        return;
    g_free(revision->commit);
    g_free(revision->ref);
    g_free(revision);
}

bool jx_revision_is(const JxRevision *revision, const char *ref)
{
    g_autofree char *branch = g_strconcat("refs/heads/", ref, NULL);
    return g_str_equal(revision->ref, ref) || g_str_equal(revision->ref, branch) ||
           g_ascii_strcasecmp(revision->commit, ref) == 0;
}

JxRevision *jx_git_head(const char *folder, GError **error)
{
    g_autoptr(GString) output = jx_git_output(
        folder, JX_GIT("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"), NULL);
    if (!output)
        return jx_git(folder, JX_GIT("symbolic-ref", "HEAD"), error) ? revision_new("", "") : NULL;
    g_auto(GStrv) lines = g_strsplit(output->str, "\n", -1);
    return revision_new(lines[0], g_str_has_prefix(lines[1], "refs/") ? lines[1] : "");
}

/* The line of ls-remote for the ref `name` that starts with `mark`, without that mark; or NULL. */
static const char *listed(char **lines, const char *name, const char *mark)
{
    for (; *lines; lines++) {
        const char *tab = strchr(*lines, '\t');
        if (tab && g_str_equal(tab + 1, name) && g_str_has_prefix(*lines, "ref: ") == !!*mark)
            return *lines + strlen(mark);
    }
    return NULL;
}

static JxRevision *find_listed(char **lines, const char *name)
{
    g_autofree char *peeled = g_strconcat(name, "^{}", NULL);
    const char *line = listed(lines, peeled, "");
    line = line ? line : listed(lines, name, "");
    if (!line)
        return NULL;
    const char *target = listed(lines, name, "ref: ");
    g_autofree char *commit = g_strndup(line, strcspn(line, "\t"));
    g_autofree char *ref = target ? g_strndup(target, strcspn(target, "\t")) : g_strdup(name);
    if (!jx_git_is_commit_id(commit))
        return NULL;
    /* A branch that a clone knows only as origin/NAME counts as the branch NAME. */
    g_autoptr(GString) branch = g_string_new(g_str_has_prefix(ref, "refs/") ? ref : "");
    g_string_replace(branch, "refs/remotes/origin/", "refs/heads/", 1);
    return revision_new(commit, branch->str);
}

JxRevision *jx_git_resolve(const char *location, const char *ref, const JxGitToken *token,
                           GError **error)
{
    static const char *const prefixes[] = {"", "refs/heads/", "refs/tags/", "refs/remotes/origin/"};
    if (jx_git_is_commit_id(ref))
        return revision_new(ref, "");
    const char *name = *ref ? ref : "HEAD";
    const char *last = name + (g_str_has_prefix(name, "refs/heads/") ? strlen("refs/heads/") : 0);
    g_autofree char *peeled = g_strconcat(name, "^{}", NULL);
    g_autofree char *address = jx_git_without_login(location);
    g_autoptr(GString) output =
        jx_git_call(&(JxGitCall){"/", token, location},
                    JX_GIT("ls-remote", "--symref", "--", address, last, peeled), error);
    if (!output) {
        if (error)
            (*error)->code = JX_ERROR_UNREACHABLE;
        return NULL;
    }
    g_auto(GStrv) lines = g_strsplit(output->str, "\n", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        g_autofree char *full = g_strconcat(prefixes[i], i ? last : name, NULL);
        JxRevision *revision = find_listed(lines, full);
        if (revision)
            return revision;
    }
    jx_fail(error, JX_ERROR_NOT_FOUND, "it has no branch or tag '%s'%s", name,
            name[strspn(name, "0123456789abcdef")] ? "" : "; a commit needs all of its digits");
    return NULL;
}

bool jx_git_init(const char *folder, const JxRevision *revision, const char *origin, GError **error)
{
    bool on_branch = g_str_has_prefix(revision->ref, JX_BRANCHES);
    const char *branch = on_branch ? revision->ref + strlen(JX_BRANCHES) : "main";
    const char *format = strlen(revision->commit) == 64 ? "sha256" : "sha1";
    g_autofree char *hooks = g_build_filename(folder, ".git", "hooks", NULL);
    g_autofree char *info = g_build_filename(folder, ".git", "info", NULL);
    g_autofree char *address = origin ? jx_git_without_login(origin) : NULL;
    return jx_git(folder,
                  JX_GIT("init", "--quiet", "--template=", "--object-format", format,
                         "--initial-branch", branch),
                  error) &&
           jx_make_folder(hooks, error) && jx_make_folder(info, error) &&
           jx_git_add_config(folder, STAT_SETTINGS, error) &&
           (!address || jx_git(folder, JX_GIT("remote", "add", "--", "origin", address), error));
}

bool jx_git_set_head(const char *folder, const JxRevision *revision, GError **error)
{
    if (!g_str_has_prefix(revision->ref, JX_BRANCHES))
        return jx_git(folder, JX_GIT("update-ref", "--no-deref", "HEAD", revision->commit), error);
    const char *branch = revision->ref + strlen(JX_BRANCHES);
    g_autofree char *remote = g_strconcat("refs/remotes/origin/", branch, NULL);
    return jx_git(folder, JX_GIT("update-ref", remote, revision->commit), error) &&
           jx_git(folder,
                  JX_GIT("-c", "branch.autoSetupMerge=true", "branch", "--quiet", "--", branch,
                         remote),
                  error);
}

/* Adds the option of ls-files that ignores `path`, if that is below `top`. */
static void add_exclusion(GStrvBuilder *words, const char *path, const char *top)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real || !top || !jx_path_within(real, top) || g_str_equal(real, top))
        return;
    g_autoptr(GString) option = g_string_new("--exclude=/");
    for (const char *at = jx_path_below(real, top); *at; at++)
        g_string_append_printf(option, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    g_strv_builder_add(words, option->str);
}

GString *jx_git_list_files(const char *folder, const char *const *left_out, GError **error)
{
    g_autofree char *top = realpath(folder, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ls-files", "-z", "-v", "--cached", "--others",
                            "--exclude-standard", NULL);
    for (; *left_out; left_out++)
        add_exclusion(builder, *left_out, top);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return jx_git_output(folder, (const char *const *)words, error);
}
