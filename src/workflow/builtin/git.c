#include "workflow/builtin/git.h"

#include "base/files.h"
#include "base/program.h"

#include <fcntl.h>
#include <string.h>

static char *token_header(const char *token)
{
    g_autofree char *pair = g_strconcat("x-access-token:", token, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
    return g_strconcat("AUTHORIZATION: basic ", encoded, NULL);
}

/* Through the environment, since a command line is open to other users. */
static void add_setting(const char *key, const char *value)
{
    const char *count = g_getenv("GIT_CONFIG_COUNT");
    guint index = count ? (guint)g_ascii_strtoull(count, NULL, 10) : 0;
    g_autofree char *key_name = g_strdup_printf("GIT_CONFIG_KEY_%u", index);
    g_autofree char *value_name = g_strdup_printf("GIT_CONFIG_VALUE_%u", index);
    g_autofree char *next = g_strdup_printf("%u", index + 1);
    g_setenv(key_name, key, TRUE);
    g_setenv(value_name, value, TRUE);
    g_setenv("GIT_CONFIG_COUNT", next, TRUE);
}

void jx_git_prepare(const char *server_url, const char *token)
{
    /* In a hook, these would turn every command on the user's own repository. */
    static const char *const inherited[] = {"GIT_DIR",        "GIT_WORK_TREE",
                                            "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY",
                                            "GIT_COMMON_DIR", "GIT_NAMESPACE"};
    static const char *const settings[][2] = {
        {"core.hooksPath", "/dev/null"}, {"core.fsmonitor", "false"},
        {"core.fsync", "none"},          {"gc.auto", "0"},
        {"maintenance.auto", "false"},   {"protocol.version", "2"},
        {"fetch.unpackLimit", "1"},      {"init.defaultBranch", "main"},
        {"http.lowSpeedLimit", "1"},     {"http.lowSpeedTime", "120"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++)
        g_unsetenv(inherited[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        add_setting(settings[i][0], settings[i][1]);
    g_setenv("GIT_TERMINAL_PROMPT", "0", TRUE);
    g_setenv("GIT_OPTIONAL_LOCKS", "0", TRUE);
    g_setenv("GIT_LFS_SKIP_SMUDGE", "1", TRUE);
    if (token && *token) {
        g_autofree char *key = g_strdup_printf("http.%s/.extraheader", server_url);
        g_autofree char *header = token_header(token);
        add_setting(key, header);
    }
}

char *jx_git_token_config(const char *server_url, const char *token)
{
    g_autofree char *header = token_header(token);
    g_autofree char *url = g_uri_escape_string(server_url, ":/@[]", FALSE);
    return g_strdup_printf("[http \"%s/\"]\n\textraheader = %s\n", url, header);
}

bool jx_git_add_config(const char *folder, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, ".git", "config", NULL);
    JX_AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    return fd < 0 ? jx_fail_errno(error, "cannot write %s", path)
                  : jx_write_all(fd, text, strlen(text), path, error);
}

GString *jx_git_output(const char *folder, const char *const *words, const char *input,
                       GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "git");
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return jx_program_output(&(JxProgramCall){(const char *const *)argv, NULL, folder, input},
                             error);
}

bool jx_git(const char *folder, const char *const *words, GError **error)
{
    g_autoptr(GString) output = jx_git_output(folder, words, NULL, error);
    return output != NULL;
}

char *jx_git_line(const char *folder, const char *const *words)
{
    g_autoptr(GString) output = jx_git_output(folder, words, NULL, NULL);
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

bool jx_git_is_plain_folder(const char *location)
{
    return has_entry(location, ".") && !has_entry(location, ".git") &&
           !(has_entry(location, "HEAD") && has_entry(location, "objects"));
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
        folder, JX_GIT("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"), NULL, NULL);
    if (!output)
        return jx_git(folder, JX_GIT("symbolic-ref", "HEAD"), error) ? revision_new("", "") : NULL;
    g_auto(GStrv) lines = g_strsplit(output->str, "\n", -1);
    return revision_new(lines[0], g_str_has_prefix(lines[1], "refs/") ? lines[1] : "");
}

/* In the lines of ls-remote: what stands before the tab, after `mark`. */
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
    /* A branch that a clone has only from its origin is a branch all the same. */
    g_autoptr(GString) branch = g_string_new(g_str_has_prefix(ref, "refs/") ? ref : "");
    g_string_replace(branch, "refs/remotes/origin/", "refs/heads/", 1);
    return revision_new(commit, branch->str);
}

JxRevision *jx_git_resolve(const char *location, const char *ref, GError **error)
{
    static const char *const prefixes[] = {"", "refs/heads/", "refs/tags/", "refs/remotes/origin/"};
    if (jx_git_is_commit_id(ref))
        return revision_new(ref, "");
    const char *name = *ref ? ref : "HEAD";
    const char *last = name + (g_str_has_prefix(name, "refs/heads/") ? strlen("refs/heads/") : 0);
    g_autofree char *peeled = g_strconcat(name, "^{}", NULL);
    g_autoptr(GString) output = jx_git_output(
        "/", JX_GIT("ls-remote", "--symref", "--", location, last, peeled), NULL, error);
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
