#include "workflow/steps/node_action.h"

#include "base/program.h"
#include "base/scratch.h"
#include "workflow/steps/container_spec.h"
#include "workflow/steps/step_process.h"

#include <stdint.h>
#include <sys/stat.h>

#define LOADER JX_NODE_MOUNT "/lib/loader"
#define LIBRARIES JX_NODE_MOUNT "/lib"
#define NODE JX_NODE_MOUNT "/lib/node"
#define PRELUDE JX_NODE_MOUNT "/prelude.js"
#define WRAPPER JX_NODE_MOUNT "/bin/node"

/* Node knows best what it is made of, also behind a version manager's shim.
 *
 * Debian's build reads parts of itself from /usr/share/nodejs. The mount's name is as long as
 * "/usr", so the copies are pointed at it in place.
 *
 * Started through its loader, node takes the loader for itself. The prelude corrects that, for
 * actions that start another node. It is written last, and so marks a complete folder. */
static const char FILL_SCRIPT[] =
    "const fs = require('fs'), path = require('path');\n"
    "process.umask(0o022);\n"
    "function put(name, content) {\n"
    "  const target = path.join(process.argv[1], name), draft = `${target}.${process.pid}`;\n"
    "  fs.mkdirSync(path.dirname(target), {recursive: true});\n"
    "  fs.writeFileSync(draft, content, {mode: 0o755});\n"
    "  fs.renameSync(draft, target);\n"
    "}\n"
    "function bring(file, name) {\n"
    "  const bytes = fs.readFileSync(file);\n"
    "  for (let at = 0; (at = bytes.indexOf('/usr/share/nodejs/', at + 1)) > 0;) {\n"
    "    const part = bytes.toString('latin1', at, bytes.indexOf(0, at));\n"
    "    if (!/^\\S+\\.js$/.test(part) || !fs.existsSync(part)) continue;\n"
    "    put(part.slice('/usr'.length), fs.readFileSync(part));\n"
    "    bytes.write('" JX_NODE_MOUNT "', at);\n"
    "  }\n"
    "  put(`lib/${name}`, bytes);\n"
    "}\n"
    "bring(process.execPath, 'node');\n"
    "let start = '';\n"
    "for (const file of process.report.getReport().sharedObjects.filter(path.isAbsolute)) {\n"
    "  const isLoader = /^ld(-|64|\\.so)/.test(path.basename(file));\n"
    "  bring(file, isLoader ? 'loader' : path.basename(file));\n"
    "  if (isLoader) start = '" LOADER " --library-path " LIBRARIES "';\n"
    "}\n"
    "put('bin/node', `#!/bin/sh\\nexec ${start} " NODE " -r " PRELUDE " \"$@\"\\n`);\n"
    "put('prelude.js', 'process.execPath = process.argv[0] = \"" WRAPPER "\";\\n');\n";

bool jx_node_folder(char **folder, GError **error)
{
    g_autofree char *node = g_find_program_in_path("node");
    struct stat status;
    if (!node || stat(node, &status) != 0)
        return true;
    g_autofree char *name =
        g_strdup_printf("node/%jx-%jx", (uintmax_t)status.st_size, (uintmax_t)status.st_mtime);
    *folder = jx_cache_folder(name, error);
    /* Any user of a container must get in, whatever our umask. */
    return *folder && (chmod(*folder, 0755) == 0 || jx_fail_errno(error, "cannot use %s", *folder));
}

static bool holds(const char *folder, const char *mounted_path)
{
    g_autofree char *path = g_strconcat(folder, mounted_path + strlen(JX_NODE_MOUNT), NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool start_node(JxStep *step, GError **error)
{
    static const char *const KEYS[] = {"pre", "main", "post"};
    const JxRunningJob *job = step->job;
    g_autofree char *script = g_build_filename(
        step->folder, jx_yaml_get_text(step->action->runs, KEYS[step->stage]), NULL);
    /* Not the node that an earlier step may have put on the PATH. With none on this machine, an
     * image may have its own. */
    g_autofree char *node = job->folder->mounts ? g_strdup("node") : g_find_program_in_path("node");
    if (!node)
        return jx_fail(error, JX_ERROR_NOT_FOUND, "the action needs node, which is not in PATH");

    const char *plain[] = {node, script, NULL};
    const char *copied[] = {LOADER, "--library-path", LIBRARIES, NODE, "-r", PRELUDE, script, NULL};
    JxStepProcess process = {plain, job->folder->paths.workspace};
    if (job->node_folder) /* a static node has no loader */
        process.argv = copied + (holds(job->node_folder, LOADER) ? 0 : 3);
    return jx_step_process_start(step, &process, error);
}

typedef struct {
    JxStep *step; /* only for the loop */
    char *folder;
} Filling;

/* Several runs may fill one folder at the same time. */
static bool fill_folder(void *filling, GError **error)
{
    JxProgramCall call = {
        .argv = (const char *[]){"node", "-e", FILL_SCRIPT, ((Filling *)filling)->folder, NULL},
        .env = (const char *[]){"NODE_OPTIONS=", NULL},
        .own_session = true,
    };
    g_autoptr(GString) output = jx_program_output(&call, error);
    g_prefix_error(error, "cannot copy node for the container: ");
    return output != NULL;
}

static void on_filled(const GError *fill_error, void *filling)
{
    JxStep *step = ((Filling *)filling)->step;
    g_autoptr(GError) error = NULL;
    if (fill_error || !start_node(step, &error))
        jx_step_end(step, fill_error ? fill_error : error);
}

static void filling_free(void *filling)
{
    g_free(((Filling *)filling)->folder);
    g_free(filling);
}

bool jx_run_node_action(JxStep *step, GError **error)
{
    const char *folder = step->job->node_folder;
    if (!folder || holds(folder, PRELUDE))
        return start_node(step, error);
    jx_step_use_worker(step);
    jx_worker_start(&step->worker, &(JxWorkerType){fill_folder, NULL, on_filled, filling_free},
                    g_memdup2(&(Filling){step, g_strdup(folder)}, sizeof(Filling)));
    return true;
}
