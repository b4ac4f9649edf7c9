#include "http/libcurl.h"

#include "base/library.h"

struct JxCurl jx_curl;

bool jx_curl_load(GError **error)
{
#define SYMBOL(name) {"curl_" #name, (void *)&jx_curl.name},
    static const JxSymbol symbols[] = {JX_CURL_FUNCTIONS(SYMBOL){NULL}};
    static JxLibrary library = {"libcurl.so.4", "libcurl4", symbols};
    return jx_library_load(&library, error);
}
