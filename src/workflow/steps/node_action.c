/* JavaScript actions. They run on this machine's node, also in a job container. */
#include "workflow/steps/launch.h"

#include "workflow/steps/node_bundle.h"

static char **node_command(const JxJobSite *site, const char *script, GError **error)
{
    if (site->node_folder)
        return jx_node_bundle_command(site->node_folder, script);
    /* Not the node that an earlier step may have put on the PATH. With none here, an image may
     * have its own. */
    g_autofree char *node =
        site->view.container ? g_strdup("node") : g_find_program_in_path("node");
    if (!node) {
        jx_fail(error, JX_ERROR_NOT_FOUND, "the action needs node, which is not in PATH");
        return NULL;
    }
    return g_strdupv((char *[]){node, (char *)script, NULL});
}

static bool launch(JxStep *step, GError **error)
{
    static const char *const KEYS[] = {"pre", "main", "post"};
    const JxJobSite *site = jx_step_site(step);
    const char *file = jx_yaml_get_text(step->action->runs, KEYS[step->stage]);
    g_autofree char *path = g_build_filename(step->folder, file, NULL);
    g_autofree char *script = jx_view_inside(&site->view, path);
    g_auto(GStrv) argv = node_command(site, script, error);
    return argv &&
           jx_launch(step, &(JxLaunch){(const char *const *)argv, site->view.workspace}, error);
}

typedef struct {
    JxStep *step; /* only for the loop */
    char *bundle;
} Filling;

static bool fill_bundle(void *data, GError **error)
{
    return jx_node_bundle_fill(((Filling *)data)->bundle, error);
}

static void on_filled(const GError *fill_error, void *data)
{
    JxStep *step = ((Filling *)data)->step;
    step->interrupt = NULL;
    g_autoptr(GError) error = NULL;
    if (fill_error || !launch(step, &error))
        jx_step_end(step, fill_error ? fill_error : error);
}

static void filling_free(void *data)
{
    g_free(((Filling *)data)->bundle);
    g_free(data);
}

bool jx_run_node(JxStep *step, GError **error)
{
    const char *bundle = jx_step_site(step)->node_folder;
    if (!bundle || jx_node_bundle_is_filled(bundle))
        return launch(step, error);
    step->interrupt = jx_step_stop_worker;
    step->work = step;
    jx_worker_start(&step->worker, &(JxWorkerType){fill_bundle, NULL, on_filled, filling_free},
                    g_memdup2(&(Filling){step, g_strdup(bundle)}, sizeof(Filling)));
    return true;
}
