#include "workflow/steps/node_bundle.h"

#include "base/program.h"
#include "workflow/builtin/store.h"
#include "workflow/steps/site.h"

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

bool jx_node_bundle_folder(char **folder, GError **error)
{
    g_autofree char *node = g_find_program_in_path("node");
    struct stat status;
    if (!node || stat(node, &status) != 0)
        return true;
    g_autofree char *name =
        g_strdup_printf("node/%jx-%jx", (uintmax_t)status.st_size, (uintmax_t)status.st_mtime);
    *folder = jx_lasting_folder(name, error);
    /* Any user of a container must get in, whatever our umask. */
    return *folder && (chmod(*folder, 0755) == 0 || jx_fail_errno(error, "cannot use %s", *folder));
}

static bool holds(const char *folder, const char *mounted_path)
{
    g_autofree char *path = g_strconcat(folder, mounted_path + strlen(JX_NODE_MOUNT), NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool jx_node_bundle_is_filled(const char *folder)
{
    return holds(folder, PRELUDE);
}

bool jx_node_bundle_fill(const char *folder, GError **error)
{
    JxProgramCall call = {
        .argv = (const char *[]){"node", "-e", FILL_SCRIPT, folder, NULL},
        .env = (const char *[]){"NODE_OPTIONS=", NULL},
        .own_session = true,
    };
    g_autoptr(GString) output = jx_program_output(&call, error);
    g_prefix_error(error, "cannot copy node for the container: ");
    return output != NULL;
}

char **jx_node_bundle_command(const char *folder, const char *script)
{
    const char *words[] = {LOADER, "--library-path", LIBRARIES, NODE, "-r", PRELUDE, script, NULL};
    bool is_static = !holds(folder, LOADER);
    return g_strdupv((char **)words + (is_static ? 3 : 0));
}
