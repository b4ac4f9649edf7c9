/* `jobexec eval`: prints the value of one expression. */
#include "base/files.h"
#include "base/json.h"
#include "command.h"
#include "expr/expr.h"
#include "workflow/builtin/hash_files.h"

#include <string.h>
#include <unistd.h>

enum {
    MAX_CONTEXT_BYTES = 64 << 20,
    /* GitHub gives an expression outside a workflow 1 MiB, at two bytes a character. */
    MAX_TEXT = 512 << 10,
};

static json_t *load_contexts(const char *path, GError **error)
{
    json_t *contexts = path ? jx_json_load_file(path, MAX_CONTEXT_BYTES, error) : json_object();
    if (!contexts || json_is_object(contexts))
        return contexts;
    json_decref(contexts);
    jx_fail(error, JX_ERROR_INVALID,
            "%s:1:1: this must be an object of contexts, such as {\"matrix\": {\"n\": 1}}", path);
    return NULL;
}

static JxExpr *parse(const char *text, json_t *contexts, GError **error)
{
    g_autoptr(GString) names = g_string_new(JX_EXPR_STATUS_FUNCTIONS " hashFiles");
    const char *name;
    const json_t *context;
    json_object_foreach(contexts, name, context)
        g_string_append_printf(names, " %s", name);

    /* It may be pasted from a workflow, braces and all. */
    bool braced = g_str_has_prefix(text, "${{") && g_str_has_suffix(text, "}}");
    size_t start = braced ? 3 : 0, end = strlen(text) - (braced ? 2 : 0), fault = 0;
    g_autoptr(JxExpr) expr = jx_expr_parse(text + start, end - start, &fault, error);
    if (expr && jx_expr_check(expr, names->str, &fault, error))
        return g_steal_pointer(&expr);
    g_prefix_error(error, "at character %ld: ", g_utf8_strlen(text, (gssize)(start + fault)) + 1);
    return NULL;
}

static char *hash_files(const char *const *patterns, void *data, GError **error)
{
    g_autofree char *folder = g_get_current_dir();
    g_autoptr(JxFiles) files = jx_files_on_host();
    g_autoptr(JxFileReader) reader = jx_file_reader_new(files, folder, g_get_home_dir());
    return jx_hash_files(reader, patterns, error);
}

static bool print_value(const JxArguments *arguments, GError **error)
{
    if (g_strv_length(arguments->operands) != 1)
        return jx_fail(error, JX_ERROR_INVALID, "eval takes one expression; put it in quotes");
    json_auto_t *contexts = load_contexts(jx_arguments_value(arguments, "context"), error);
    g_autoptr(JxExpr) expr = contexts ? parse(arguments->operands[0], contexts, error) : NULL;
    JxExprScope scope = {
        .contexts = contexts, .success = true, .hash_files = hash_files, .max_text = MAX_TEXT};
    json_auto_t *value = expr ? jx_expr_evaluate(expr, &scope, error) : NULL;
    if (!value)
        return false;
    g_autofree char *json = jx_json_dump(value, JSON_REAL_PRECISION(15));
    g_autofree char *line = g_strconcat(json, "\n", NULL);
    return jx_write_all(STDOUT_FILENO, line, strlen(line), "the value", error);
}

static int run(const JxArguments *arguments, GError **error)
{
    return print_value(arguments, error) ? 0 : 1;
}

static const JxFlag flags[] = {
    {"context", 0, "FILE.json", "An object whose keys are the contexts, such as github or matrix"},
    {NULL},
};

const JxCommand jx_command_eval = {
    .name = "eval",
    .summary = "Evaluate a ${{ }} expression",
    .usage = "eval [--context FILE.json] [--] EXPRESSION",
    .description = "Prints the value of an expression as JSON, by the rules of workflows and batch "
                   "files. hashFiles() reads the current directory, and success() is true. The "
                   "exit code is 1 on an error.",
    .example = "jobexec eval \"contains(fromJSON('[1, 2]'), '2')\"\n"
               "jobexec eval --context event.json \"github.ref == 'refs/heads/main'\"",
    .flags = flags,
    .run = run,
};
