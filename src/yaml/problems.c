#include "yaml/problems.h"

#include "base/text.h"

#include <string.h>

typedef struct {
    JxSeverity severity;
    char *file; /* NULL when the message says where it is */
    int line, column;
    char *message;
} Problem;

struct JxProblems {
    GPtrArray *kept;
    size_t counts[JX_PROBLEM_ERROR + 1];
};

static void problem_free(void *data)
{
    Problem *problem = data;
    g_free(problem->file);
    g_free(problem->message);
    g_free(problem);
}

JxProblems *jx_problems_new(void)
{
    JxProblems *problems = g_new0(JxProblems, 1);
    problems->kept = g_ptr_array_new_with_free_func(problem_free);
    return problems;
}

void jx_problems_free(JxProblems *problems)
{
    if (!problems)
        return;
    g_ptr_array_unref(problems->kept);
    g_free(problems);
}

G_GNUC_PRINTF(4, 0)
static void add(JxProblems *problems, JxSeverity severity, JxPosition at, const char *format,
                va_list arguments)
{
    if (++problems->counts[severity] > JX_PROBLEMS_MOST_SHOWN)
        return;
    Problem *problem = g_new(Problem, 1);
    *problem = (Problem){severity, g_strdup(at.file), at.line, at.column,
                         g_strdup_vprintf(format, arguments)};
    g_ptr_array_add(problems->kept, problem);
}

void jx_problems_add(JxProblems *problems, JxSeverity severity, JxPosition at, const char *format,
                     ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(problems, severity, at, format, arguments);
    va_end(arguments);
}

void jx_problems_add_in(JxProblems *problems, JxSeverity severity, const JxYaml *scalar,
                        size_t offset, const char *format, ...)
{
    /* Finding the place means reading the scalar, so it is done only for what is shown. */
    bool shown = problems->counts[severity] < JX_PROBLEMS_MOST_SHOWN;
    va_list arguments;
    va_start(arguments, format);
    add(problems, severity, shown ? jx_yaml_position_in(scalar, offset) : scalar->at, format,
        arguments);
    va_end(arguments);
}

bool jx_problems_error(JxProblems *problems, const JxYaml *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    bool has_odd_space = node->text && strstr(node->text, JX_NO_BREAK_SPACE);
    jx_problems_add(problems, JX_PROBLEM_ERROR, node->at, "%s%s", message,
                    has_odd_space ? " (it holds a no-break space, U+00A0)" : "");
    return false;
}

bool jx_problems_take(JxProblems *problems, GError *error)
{
    jx_problems_add(problems, JX_PROBLEM_ERROR, (JxPosition){0}, "%s", error->message);
    g_error_free(error);
    return false;
}

void jx_problems_copy_errors(JxProblems *problems, const JxProblems *from)
{
    for (guint i = 0; i < from->kept->len; i++) {
        const Problem *problem = from->kept->pdata[i];
        if (problem->severity == JX_PROBLEM_ERROR)
            jx_problems_add(problems, JX_PROBLEM_ERROR,
                            (JxPosition){problem->file, problem->line, problem->column}, "%s",
                            problem->message);
    }
}

size_t jx_problems_count(const JxProblems *problems, JxSeverity least)
{
    size_t count = 0;
    for (size_t severity = least; severity <= JX_PROBLEM_ERROR; severity++)
        count += problems->counts[severity];
    return count;
}

static int compare(const void *first, const void *second)
{
    const Problem *left = *(Problem *const *)first, *right = *(Problem *const *)second;
    int order = g_strcmp0(left->file, right->file);
    if (!order)
        order = left->line - right->line;
    if (!order)
        order = left->column - right->column;
    return order ? order : strcmp(left->message, right->message);
}

static void append_line(GString *text, const Problem *problem, JxSeverity fatal)
{
    g_autoptr(GError) line =
        g_error_new(JX_ERROR, JX_ERROR_INVALID, "%s%s",
                    problem->severity < fatal ? "warning: " : "", problem->message);
    jx_prefix_position(&line, (JxPosition){problem->file, problem->line, problem->column});
    g_autofree char *shown = jx_printable(line->message);
    g_string_append_printf(text, "%s\n", shown);
}

char *jx_problems_format(const JxProblems *problems, JxSeverity fatal)
{
    GPtrArray *kept = problems->kept;
    g_ptr_array_sort(kept, compare);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < kept->len; i++) {
        /* An anchor's fault is found again at each of its aliases. */
        if (i == 0 || compare(&kept->pdata[i - 1], &kept->pdata[i]) != 0)
            append_line(text, kept->pdata[i], fatal);
    }
    size_t rest = jx_problems_count(problems, JX_PROBLEM_WARNING) - kept->len;
    if (rest)
        g_string_append_printf(text, "... and %zu more\n", rest);
    return g_string_free(text, FALSE);
}
