#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static bool load(JxLibrary *library, GError **error)
{
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
    if (!handle) {
        const char *cause = dlerror();
        if (strstr(cause, g_strerror(EMFILE)))
            return jx_fail(error, JX_ERROR_FAILED, "%s; raise 'ulimit -n'", cause);
        return jx_fail(error, JX_ERROR_FAILED, "%s; install the package %s", cause,
                       library->package);
    }
    for (const JxSymbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);
        if (!address)
            return jx_fail(error, JX_ERROR_FAILED, "%s lacks %s; upgrade the package %s",
                           library->file, symbol->name, library->package);
        memcpy(symbol->pointer, (const void *)&address, sizeof address);
    }
    library->is_loaded = true;
    return true;
}

bool jx_library_load(JxLibrary *library, GError **error)
{
    static GMutex mutex;
    g_mutex_lock(&mutex);
    bool loaded = library->is_loaded || load(library, error);
    g_mutex_unlock(&mutex);
    return loaded;
}
