#include "target/docker/dockerignore.h"

#include "base/glob.h"

#include <string.h>

typedef struct {
    char **parts; /* between the slashes */
    bool exception;
} Rule;

struct JxDockerignore {
    GArray *rules;
    bool has_exceptions;
};

static void clear_rule(void *rule)
{
    g_strfreev(((Rule *)rule)->parts);
}

/* "**.md" reaches into every folder: it is the two parts "**" and "*.md". */
static char **split_pattern(const char *pattern)
{
    g_autofree char *clean = g_canonicalize_filename(pattern + strspn(pattern, "/"), "/");
    g_auto(GStrv) written = g_strsplit(clean + 1, "/", 0);
    g_autoptr(GStrvBuilder) parts = g_strv_builder_new();
    for (char **part = written; *part; part++) {
        bool deep = g_str_has_prefix(*part, "**");
        if (deep)
            g_strv_builder_add(parts, "**");
        /* A last "**" stands for what is inside a folder, not for the folder. */
        if (!deep || (*part)[2] || !part[1])
            g_strv_builder_add(parts, *part + (deep ? strspn(*part, "*") - 1 : 0));
    }
    return g_strv_builder_end(parts);
}

JxDockerignore *jx_dockerignore_parse(const char *text, GError **error)
{
    g_autoptr(JxDockerignore) ignore = g_new0(JxDockerignore, 1);
    ignore->rules = g_array_new(FALSE, FALSE, sizeof(Rule));
    g_array_set_clear_func(ignore->rules, clear_rule);

    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (unsigned i = 0; lines[i]; i++) {
        if (lines[i][0] == '#' || !*g_strstrip(lines[i]))
            continue;
        bool exception = lines[i][0] == '!';
        const char *pattern = g_strchug(lines[i] + exception);
        if (!*pattern) {
            jx_fail(error, JX_ERROR_INVALID, "line %u: '!' needs a pattern after it", i + 1);
            return NULL;
        }
        Rule rule = {split_pattern(pattern), exception};
        g_array_append_val(ignore->rules, rule);
        ignore->has_exceptions |= exception;
    }
    return g_steal_pointer(&ignore);
}

void jx_dockerignore_free(JxDockerignore *rules)
{
    g_array_unref(rules->rules);
    g_free(rules);
}

bool jx_dockerignore_excludes(const JxDockerignore *rules, const char *path)
{
    for (unsigned i = rules->rules->len; i-- > 0;) {
        const Rule *rule = &g_array_index(rules->rules, Rule, i);
        JxGlobFit fit = jx_glob_fit(rule->parts, path);
        if (rule->parts[0] && (fit.path || fit.folder_above))
            return !rule->exception;
    }
    return false;
}

bool jx_dockerignore_has_exceptions(const JxDockerignore *rules)
{
    return rules->has_exceptions;
}
