#include "workflow/run/filters.h"

#include "base/json.h"
#include "workflow/run/event.h"
#include "workflow/run/filter_pattern.h"

/* `KEY` or `KEY-ignore`: a workflow has one of them at most. */
typedef struct {
    char *key;
    const char **patterns; /* NULL when it has neither */
    bool ignores;
} Filter;

typedef struct {
    const JxWorkflow *workflow;
    const char *event;
} Trigger;

static void filter_clear(Filter *filter)
{
    g_free(filter->key);
    g_free(filter->patterns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

static Filter find_filter(const Trigger *trigger, const char *key)
{
    Filter filter = {.ignores = !jx_workflow_event_key(trigger->workflow, trigger->event, key)};
    filter.key = g_strconcat(key, filter.ignores ? "-ignore" : "", NULL);
    const JxYaml *list = jx_workflow_event_key(trigger->workflow, trigger->event, filter.key);
    filter.patterns = jx_yaml_length(list) ? jx_yaml_texts(list) : NULL;
    return filter;
}

static bool admits(const Filter *filter, const char *name)
{
    const char *pattern = jx_pattern_deciding(filter->patterns, name);
    return (pattern && *pattern != '!') != filter->ignores;
}

static bool explain(const Filter *filter, const char *kind, const char *name, GPtrArray *reasons)
{
    const char *pattern = jx_pattern_deciding(filter->patterns, name);
    g_ptr_array_add(reasons, pattern ? g_strdup_printf("the %s '%s' matches '%s' in `%s`", kind,
                                                       name, pattern, filter->key)
                                     : g_strdup_printf("the %s '%s' matches nothing in `%s`", kind,
                                                       name, filter->key));
    return admits(filter, name);
}

static bool type_passes(const Trigger *trigger, const char *action, GPtrArray *reasons)
{
    g_auto(Filter) types = find_filter(trigger, "types");
    return !types.patterns || !action || explain(&types, "activity", action, reasons);
}

static bool ref_passes(const Trigger *trigger, const json_t *github, bool is_tag,
                       GPtrArray *reasons)
{
    g_auto(Filter) own = find_filter(trigger, is_tag ? "tags" : "branches");
    g_auto(Filter) other = find_filter(trigger, is_tag ? "branches" : "tags");
    const char *kind = is_tag ? "tag" : "branch", *name = jx_json_string(github, "ref_name");
    if (!own.patterns && other.patterns) {
        g_ptr_array_add(reasons, g_strdup_printf("'%s' is a %s, and there is only `%s`", name, kind,
                                                 other.key));
        return false;
    }
    const char *base = jx_json_string(github, "event.merge_group.base_ref");
    if (!base && *jx_json_string(github, "base_ref"))
        base = jx_json_string(github, "base_ref");
    if (base)
        return !own.patterns || explain(&own, "base branch", jx_ref_name(base), reasons);
    const char *head = jx_json_string(github, "event.workflow_run.head_branch");
    return !own.patterns || explain(&own, kind, head ? head : name, reasons);
}

static bool paths_pass(const Trigger *trigger, const char *const *changes, GPtrArray *reasons)
{
    g_auto(Filter) paths = find_filter(trigger, "paths");
    if (!paths.patterns)
        return true;
    const char *telling = changes[0];
    for (const char *const *path = changes; *path; path++) {
        if (admits(&paths, *path))
            return explain(&paths, "changed file", *path, reasons);
        if (jx_pattern_deciding(paths.patterns, *path))
            telling = *path;
    }
    if (!telling) {
        g_ptr_array_add(
            reasons,
            g_strdup_printf("no file has changed, so `%s` lets nothing through", paths.key));
        return false;
    }
    explain(&paths, "changed file", telling, reasons);
    if (changes[1])
        g_ptr_array_add(reasons, g_strdup_printf("no other of the %u changed files gets through",
                                                 g_strv_length((char **)changes)));
    return false;
}

bool jx_filters_exist(const JxWorkflow *workflow, const char *event)
{
    static const char *const keys[] = {"branches", "tags", "paths"};
    const Trigger *trigger = &(Trigger){workflow, event};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_auto(Filter) filter = find_filter(trigger, keys[i]);
        if (filter.patterns)
            return true;
    }
    return false;
}

bool jx_filters_pass(const JxWorkflow *workflow, const json_t *github, const char *const *changes,
                     char **why)
{
    const char *event = jx_json_string(github, "event_name");
    const Trigger *trigger = &(Trigger){workflow, event};
    bool is_tag =
        g_str_equal(event, "push") && g_str_equal(jx_json_string(github, "ref_type"), "tag");
    g_autoptr(GPtrArray) reasons = g_ptr_array_new_with_free_func(g_free);
    bool passes = type_passes(trigger, jx_json_string(github, "event.action"), reasons) &&
                  ref_passes(trigger, github, is_tag, reasons) &&
                  (is_tag || paths_pass(trigger, changes, reasons));
    if (!reasons->len)
        g_ptr_array_add(reasons,
                        g_strdup("it has no filter that applies (--event chooses another event)"));
    g_ptr_array_add(reasons, NULL);
    g_autofree char *list = g_strjoinv("; ", (char **)reasons->pdata);
    *why = g_strdup_printf("%s %s this workflow: %s", event, passes ? "starts" : "does not start",
                           list);
    return passes;
}
