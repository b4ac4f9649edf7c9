#include "workflow/run/runs_on.h"

#include <string.h>

void jx_runs_on_clear(JxRunsOn *runs_on)
{
    g_free(runs_on->image);
    g_free(runs_on->refused);
}

/* `container` is an image, a map, or an expression that gives either. */
static const JxYaml *image_node(const JxPlannedJob *job)
{
    const JxYaml *container = jx_yaml_get(job->yaml, "container");
    const JxYaml *image = jx_yaml_get(container, "image");
    return image ? image : container;
}

static void add_labels(GStrvBuilder *labels, const json_t *value)
{
    if (json_is_object(value)) {
        add_labels(labels, jx_expr_member(value, "labels"));
        add_labels(labels, jx_expr_member(value, "group"));
    } else if (json_is_array(value)) {
        for (size_t i = 0; i < json_array_size(value); i++)
            add_labels(labels, json_array_get(value, i));
    } else {
        g_autofree char *label = jx_expr_to_string(value);
        if (*label)
            g_strv_builder_add(labels, label);
    }
}

/* The -P value that maps just this label, as a shell needs it. */
static char *mapping_for(const char *label, const char *platform)
{
    g_autoptr(GString) mapping = g_string_new(NULL);
    bool plain = true;
    for (const char *at = label; *at; at++) {
        plain &= g_ascii_isalnum(*at) || strchr("-_.:/=", *at);
        g_string_append_printf(mapping, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    }
    g_string_append_printf(mapping, "=%s", platform);
    return plain ? g_strdup(mapping->str) : g_shell_quote(mapping->str);
}

static bool refuse(const JxPlannedJob *job, const JxYaml *key, char **labels, JxRunsOn *runs_on,
                   GError **error)
{
    const char *id = jx_node_declared(job->node)->key;
    if (!labels[0])
        return jx_fail_at(error, key->at, "`runs-on` of the job '%s' gives no label", id);
    runs_on->refused = g_strjoinv(", ", labels);
    g_autofree char *to_image = mapping_for(labels[0], "IMAGE");
    g_autofree char *to_host = mapping_for(labels[0], JX_PLATFORM_HOST);
    jx_fail(error, JX_ERROR_INVALID,
            "the job '%s' runs on %s, which is not self-hosted and may expect a throw-away "
            "machine; add -P %s to run it in a container, or -P %s to run it on this machine, "
            "or --skip %s to go on as if it had passed",
            id, runs_on->refused, to_image, to_host, jx_node_declared(job->node)->id);
    return jx_prefix_position(error, key->at);
}

bool jx_runs_on_evaluate(const JxPlannedJob *job, JxRunsOn *runs_on, GError **error)
{
    g_auto(JxExprScope) scope = jx_planned_job_scope(job);
    const JxYaml *key = jx_yaml_get(job->yaml, "runs-on");
    bool knows_labels = key && jx_planned_job_knows(job, key);
    json_auto_t *written = jx_template_expand(knows_labels ? key : NULL, &scope, error);
    if (!written)
        return false;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_labels(builder, written);
    g_auto(GStrv) labels = g_strv_builder_end(builder);
    runs_on->accel = jx_user_config_accel(job->plan->config, (const char *const *)labels);
    if (g_strcmp0(runs_on->accel, "none") == 0)
        runs_on->accel = NULL;

    if (!jx_planned_job_knows(job, image_node(job)))
        return true;
    json_auto_t *container = jx_template_expand(image_node(job), &scope, error);
    if (!container)
        return false;
    g_autofree char *image = jx_expr_to_string(
        json_is_object(container) ? jx_expr_member(container, "image") : container);
    if (*image) {
        runs_on->kind = JX_RUNS_ON_CONTAINER;
        runs_on->image = g_steal_pointer(&image);
        return true;
    }
    if (!knows_labels)
        return true;

    const char *platform = jx_user_config_platform(job->plan->config, (const char *const *)labels);
    for (char **label = labels; *label && !platform; label++)
        if (g_ascii_strcasecmp(*label, "self-hosted") == 0)
            platform = JX_PLATFORM_HOST;
    if (!platform)
        return refuse(job, key, labels, runs_on, error);
    bool is_host = g_str_equal(platform, JX_PLATFORM_HOST);
    runs_on->kind = is_host ? JX_RUNS_ON_HOST : JX_RUNS_ON_MAPPED_IMAGE;
    runs_on->image = is_host ? NULL : g_strdup(platform);
    return true;
}
