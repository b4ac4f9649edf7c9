#include "remote_line.h"

#include "console.h"
#include "remote_inputs.h"

#include "base/caller.h"
#include "base/files.h"
#include "base/text.h"
#include "report/journal.h"
#include "spec/finish.h"
#include "spec/parse.h"
#include "spec/spec.h"
#include "transfer/transfer.h"
#include "transfer/wire.h"
#include "workflow/run/project.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    JxRemoteLine *line;
    const JxCommand *command;
    const JxArguments *arguments;
    GArray *flags; /* of JxGivenFlag: the command's own, and then the job options */
    char *target;  /* where a job has the workspace */
    char *start;   /* our folder that is the current one there; NULL with no workspace */
    unsigned word_count;
} Builder;

/* The last value of a flag or a job option; NULL for a switch that is off. */
static const char *given(const Builder *builder, const char *name)
{
    for (guint i = builder->flags->len; i--;) {
        const JxGivenFlag *each = &g_array_index(builder->flags, JxGivenFlag, i);
        if (g_str_equal(each->flag->name, name))
            return each->flag->value || g_str_equal(each->value, "true") ? each->value : NULL;
    }
    return NULL;
}

/* 1. The workspace */

static bool mounts_relative_path(const Builder *builder)
{
    for (guint i = 0; i < builder->flags->len; i++) {
        const JxGivenFlag *each = &g_array_index(builder->flags, JxGivenFlag, i);
        if (g_str_equal(each->flag->name, "volume")
                ? *each->value == '.'
                : g_str_equal(each->flag->name, "mount") && strstr(each->value, "=."))
            return true;
    }
    return false;
}

/* It is the folder that a job here would get. */
static bool find_job_workspace(Builder *builder, GError **error)
{
    const JxCommand *command = builder->command;
    bool is_relative = mounts_relative_path(builder);
    bool has_default = command != &jx_command_run || given(builder, "image") || is_relative;
    if (given(builder, "for") || (!has_default && !given(builder, "workspace")))
        return true;
    g_autoptr(JxSpec) spec = jx_spec_new();
    if (!jx_spec_parse_options(
            spec, (const char *[]){"--image=any", "--disable-content-trust", NULL}, error))
        return false;
    for (guint i = 0; i < builder->flags->len; i++) {
        const JxGivenFlag *each = &g_array_index(builder->flags, JxGivenFlag, i);
        if (g_str_has_suffix(each->flag->name, "workspace") &&
            !jx_spec_set(spec, each->flag->name, each->value, error))
            return false;
    }
    if (!jx_spec_finish(spec, error))
        return false;
    if (is_relative && !spec->workspace_source)
        return jx_fail(error, JX_ERROR_INVALID,
                       "a relative path can only be mounted from a workspace that travels; give an "
                       "absolute path of the other machine");
    builder->line->workspace = g_strdup(spec->workspace_source);
    builder->start = g_strdup(spec->workspace_source);
    builder->target = g_strdup(spec->workspace_target);
    return true;
}

static bool find_project(Builder *builder, const char *path, GError **error)
{
    JxRemoteLine *line = builder->line;
    g_autofree char *text = jx_read_text(path, G_MAXINT, error);
    g_autofree char *root = jx_project_root(path);
    g_autofree char *current = realpath(".", NULL);
    if (!text)
        return false;
    if (!(line->workspace = realpath(root, NULL)))
        return jx_fail_errno(error, "cannot use the folder %s", root);
    g_autofree char *home = realpath(g_get_home_dir(), NULL);
    if (home && jx_path_within(home, line->workspace))
        return jx_fail(error, JX_ERROR_INVALID,
                       "%s is never sent unasked; run the workflow in its project's folder", root);
    line->with_history = given(builder, "base") || strstr(text, "fetch-depth");
    builder->start =
        g_strdup(current && jx_path_within(current, line->workspace) ? current : line->workspace);
    return true;
}

static bool find_workspace(Builder *builder, GError **error)
{
    const JxCommand *command = builder->command;
    const char *operand = builder->arguments->operands[0];
    if (command == &jx_command_workflow)
        return !operand || find_project(builder, operand, error);
    return !command->job_options || find_job_workspace(builder, error);
}

/* 2. The words */

static void add_word(Builder *builder, const char *word)
{
    g_autofree char *number = g_strdup_printf("%u", builder->word_count++);
    jx_caller_add(builder->line->request, JX_CALLER_WORD, number, word);
}

static void add_flag(Builder *builder, const char *name, const char *value)
{
    g_autofree char *word = g_strconcat("--", name, "=", value, NULL);
    add_word(builder, word);
}

/* $PWD may have links in it, from which ".." would lead elsewhere. */
static char *absolute_path(const char *path)
{
    g_autofree char *current = realpath(".", NULL);
    return g_canonicalize_filename(path, current);
}

/* Absolute, with no link in the part that exists. */
static char *real_path(const char *path)
{
    g_autofree char *absolute = absolute_path(path);
    char *real = realpath(absolute, NULL);
    if (real)
        return real;
    g_autofree char *parent = g_path_get_dirname(absolute);
    g_autofree char *real_parent = real_path(parent);
    return g_build_filename(real_parent, strrchr(absolute, '/') + 1, NULL);
}

/* The path below the copy of one of ours; NULL if that is outside the workspace. */
static char *name_in_copy(const JxRemoteLine *line, const char *real)
{
    if (!line->workspace || !jx_path_within(real, line->workspace))
        return NULL;
    g_autofree char *name = jx_workspace_name(line->workspace);
    return g_build_filename(name, jx_path_below(real, line->workspace), NULL);
}

/* The way from the folder where the command starts to a path below the copy. */
static char *way_to(const JxRemoteLine *line, const char *name)
{
    GString *way = g_string_new(NULL);
    g_autofree char *from = g_strdup(line->folder);
    while (*from && !jx_path_within(name, from)) {
        g_string_append(way, "../");
        *(strrchr(from, '/') ? strrchr(from, '/') : from) = '\0';
    }
    const char *rest = jx_path_below(name, from);
    return g_string_free(g_string_append(way, *rest ? rest : "."), FALSE);
}

/* --out and --cidfile are written there, and come back like any result. */
static char *place_result(const Builder *builder, const char *option, const char *path)
{
    JxRemoteLine *line = builder->line;
    g_autofree char *real = real_path(path);
    g_autofree char *inside = name_in_copy(line, real);
    bool is_folder = g_str_equal(option, "out");
    unsigned flags = JX_FILES_RETURN | (is_folder ? 0 : JX_FILES_ONE);
    if (is_folder && given(builder, "resume") && g_file_test(real, G_FILE_TEST_IS_DIR))
        flags |= JX_FILES_GO;
    if (!inside || ((flags & JX_FILES_GO) && !g_str_equal(real, line->workspace)))
        jx_folders_add(line->more, inside ? inside : option, real, flags);
    if (is_folder)
        jx_caller_add(line->request, JX_CALLER_OUT, "", path);
    if (!line->folder)
        line->folder = g_strdup("");
    return way_to(line, inside ? inside : option);
}

static void add_flags(Builder *builder)
{
    const JxCommand *command = builder->command;
    for (guint i = 0; i < builder->flags->len; i++) {
        const JxGivenFlag *each = &g_array_index(builder->flags, JxGivenFlag, i);
        const char *name = each->flag->name;
        bool is_result = (g_str_equal(name, "out") || g_str_equal(name, "cidfile")) &&
                         *each->value && each->value == given(builder, name);
        g_autofree char *way = is_result ? place_result(builder, name, each->value) : NULL;
        if (!g_str_has_suffix(name, "workspace"))
            add_flag(builder, name, way ? way : each->value);
    }
    /* On the host, these options only say what travels. */
    if (command->job_options != JX_ALL_JOB_OPTIONS || given(builder, "host"))
        return;
    g_autofree char *named = g_strconcat(".:", builder->target, NULL);
    if (!builder->line->workspace && given(builder, "no-workspace"))
        add_flag(builder, "no-workspace", "true");
    else if (given(builder, "workspace"))
        add_flag(builder, "workspace", named);
}

static void add_operands(Builder *builder)
{
    add_word(builder, "--");
    for (char **operand = builder->arguments->operands; *operand; operand++) {
        /* The place of a workflow's file says which project it is in. */
        g_autofree char *real = NULL, *inside = NULL;
        if (builder->command == &jx_command_workflow) {
            g_autofree char *root = jx_project_root(*operand);
            g_autofree char *absolute = g_canonicalize_filename(*operand, NULL);
            if (jx_path_within(absolute, root))
                real =
                    g_build_filename(builder->line->workspace, jx_path_below(absolute, root), NULL);
        }
        inside = real ? name_in_copy(builder->line, real) : NULL;
        g_autofree char *way = inside ? way_to(builder->line, inside) : NULL;
        g_autofree char *text = way ? jx_read_text(*operand, G_MAXINT, NULL) : NULL;
        if (text && !g_str_equal(way, *operand))
            jx_caller_add(builder->line->request, JX_CALLER_FILE, way, text);
        add_word(builder, way ? way : *operand);
    }
}

/* 3. What cannot be done from here, and stdin */

/* Whether the way to `path` leads through a link that is in the folder `top`. */
static bool passes_link_in(const char *path, const char *top)
{
    g_autofree char *way = absolute_path(path);
    while (*way) {
        bool is_link = g_file_test(way, G_FILE_TEST_IS_SYMLINK);
        *strrchr(way, '/') = '\0';
        g_autofree char *parent = is_link ? real_path(*way ? way : "/") : NULL;
        if (parent && jx_path_within(parent, top))
            return true;
    }
    return false;
}

/* The other machine may write anything at the path of --out or --cidfile. */
static bool check_result(const Builder *builder, const char *option, GError **error)
{
    const char *path = given(builder, option), *workspace = builder->line->workspace;
    if (!path || !*path)
        return true;
    g_autofree char *real = real_path(path), *current = real_path(".");
    g_autofree char *shown = jx_printable(real);
    if (passes_link_in(path, workspace ? workspace : current))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--%s: %s leads through a link, which an earlier job there could have made; "
                       "if you mean %s, give that path",
                       option, path, shown);
    g_autofree char *inside = name_in_copy(builder->line, real);
    if (inside && jx_path_is_in_git(inside))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--%s: nothing comes back into a .git; give another path", option);
    g_autofree char *journal = g_build_filename(real, JX_JOURNAL, NULL);
    g_autoptr(GDir) folder = inside ? NULL : g_dir_open(real, 0, NULL);
    if (folder && g_dir_read_name(folder) && !g_file_test(journal, G_FILE_TEST_EXISTS))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--%s: %s is outside the workspace and holds other files, which the other "
                       "machine could replace; give a new folder",
                       option, shown);
    return true;
}

static bool check_line(const Builder *builder, GError **error)
{
    const char *cidfile = given(builder, "cidfile");
    if (given(builder, "cluster"))
        return jx_fail(error, JX_ERROR_INVALID, "--cluster cannot be used with -H ssh://");
    if (given(builder, "while"))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--while cannot be used over ssh, where the process is not; use --for");
    if (given(builder, "detach") && builder->line->workspace)
        return jx_fail(error, JX_ERROR_INVALID,
                       "--detach cannot be used with a workspace that travels, since nothing would "
                       "fetch the results; use `jobexec submit`, or give --no-workspace");
    if (cidfile && g_file_test(cidfile, G_FILE_TEST_EXISTS))
        return jx_fail(error, JX_ERROR_INVALID, "--cidfile: %s exists already", cidfile);
    return check_result(builder, "out", error) && check_result(builder, "cidfile", error);
}

static bool choose_input(const Builder *builder, bool is_submitted, GError **error)
{
    JxRemoteLine *line = builder->line;
    bool is_terminal = isatty(STDIN_FILENO);
    if (builder->command == &jx_command_batch) {
        line->input =
            g_strcmp0(builder->arguments->operands[0], "-") ? JX_NO_INPUT : JX_PLAIN_INPUT;
    } else if (is_submitted || given(builder, "detach") || given(builder, "dry-run")) {
        line->input = JX_NO_INPUT;
    } else if (given(builder, "interactive")) {
        line->input = given(builder, "tty") ? JX_TERMINAL_INPUT : JX_PLAIN_INPUT;
        return jx_check_input(line->input == JX_TERMINAL_INPUT, error);
    } else if (given(builder, "shell-on-failure") && is_terminal && isatty(STDERR_FILENO)) {
        line->input = JX_TERMINAL_INPUT;
    } else if (builder->command == &jx_command_lease && !given(builder, "for")) {
        /* In the background, a read of the terminal would suspend us. */
        line->input =
            is_terminal && tcgetpgrp(STDIN_FILENO) != getpgrp() ? JX_NO_INPUT : JX_PLAIN_INPUT;
    }
    return true;
}

static bool build(Builder *builder, bool is_submitted, GError **error)
{
    JxRemoteLine *line = builder->line;
    if (!jx_add_remote_inputs(line->request, builder->command, builder->arguments, error) ||
        !find_workspace(builder, error) || !check_line(builder, error) ||
        !choose_input(builder, is_submitted, error))
        return false;
    line->is_secret = line->request->len || given(builder, "env") || given(builder, "secret");
    line->is_submitted = is_submitted && !given(builder, "dry-run");
    jx_caller_add(line->request, JX_CALLER_ID, "", line->id);
    if (builder->arguments->unsure_words)
        jx_caller_add(line->request, JX_CALLER_UNSURE, "", builder->arguments->unsure_words);
    if (line->workspace) {
        line->folder = name_in_copy(line, builder->start);
        jx_caller_add(line->request, JX_CALLER_FOLDER, "", line->workspace);
    }
    if (is_submitted)
        add_word(builder, "submit");
    add_word(builder, builder->command->name);
    add_flags(builder);
    add_operands(builder);
    return true;
}

JxRemoteLine *jx_remote_line_new(const JxCommand *command, const JxArguments *arguments,
                                 bool is_submitted, GError **error)
{
    JxRemoteLine *line = g_new(JxRemoteLine, 1);
    *line =
        (JxRemoteLine){jx_random_hex(JX_ID_LENGTH), g_string_new(NULL), .more = jx_folders_new()};
    g_autoptr(GArray) flags = g_array_copy(arguments->flags);
    g_array_append_vals(flags, arguments->job_options->data, arguments->job_options->len);
    Builder builder = {line, command, arguments, flags};
    if (!build(&builder, is_submitted, error))
        g_clear_pointer(&line, jx_remote_line_free);
    g_free(builder.target);
    g_free(builder.start);
    return line;
}

void jx_remote_line_free(JxRemoteLine *line)
{
    g_free(line->id);
    g_string_free(line->request, TRUE);
    g_free(line->workspace);
    g_ptr_array_unref(line->more);
    g_free(line->folder);
    g_free(line);
}
