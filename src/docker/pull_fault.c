#include "docker/pull_fault.h"

#include <string.h>

/* The first match counts. */
static const struct {
    const char *words;
    JxErrorCode code;
    bool may_pass;
} verdicts[] = {
    {"toomanyrequests", JX_ERROR_FAILED, true},
    {"too many requests", JX_ERROR_FAILED, true},
    {"http 429", JX_ERROR_FAILED, true},
    {"http 401", JX_ERROR_DENIED},
    {"http 403", JX_ERROR_DENIED},
    {"http 404", JX_ERROR_NOT_FOUND},
    {"unauthorized", JX_ERROR_DENIED},
    {"denied", JX_ERROR_DENIED},
    {"forbidden", JX_ERROR_DENIED},
    {"authentication required", JX_ERROR_DENIED},
    {"authorization failed", JX_ERROR_DENIED},
    {"no basic auth credentials", JX_ERROR_DENIED},
    {"invalid username/password", JX_ERROR_DENIED},
    {"manifest unknown", JX_ERROR_NOT_FOUND},
    {"name unknown", JX_ERROR_NOT_FOUND},
    {"not found", JX_ERROR_NOT_FOUND},
    {"no matching manifest", JX_ERROR_NOT_FOUND},
    {"no such host", JX_ERROR_NOT_FOUND},
    {"x509:", JX_ERROR_INVALID},
    {"http response to https client", JX_ERROR_INVALID},
    {"no match for platform", JX_ERROR_NOT_FOUND},
    {"no space left", JX_ERROR_FAILED},
    {"status: 5", JX_ERROR_FAILED, true},
    {"status 5", JX_ERROR_FAILED, true},
    {"status code 5", JX_ERROR_FAILED, true},
    {"internal server error", JX_ERROR_FAILED, true},
    {"bad gateway", JX_ERROR_FAILED, true},
    {"unavailable", JX_ERROR_FAILED, true},
    {"timeout", JX_ERROR_FAILED, true},
    {"timed out", JX_ERROR_FAILED, true},
    {"connection reset", JX_ERROR_FAILED, true},
    {"connection refused", JX_ERROR_FAILED, true},
    {"eof", JX_ERROR_FAILED, true},
    {"unknown:", JX_ERROR_FAILED}, /* any other 4xx */
};

bool jx_pull_fault_classify(GError *error, int status, const JxReference *image)
{
    /* With no reply at all, the fault is the engine's and not the registry's. */
    if (!status)
        return error->code == JX_ERROR_TIMED_OUT;
    if (error->code != JX_ERROR_FAILED)
        return jx_error_is_unanswered(error);

    g_autoptr(GString) words = g_string_ascii_down(g_string_new(error->message));
    g_string_replace(words, image->name + strlen(image->registry), "/", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(verdicts); i++) {
        if (strstr(words->str, verdicts[i].words)) {
            error->code = (int)verdicts[i].code;
            return verdicts[i].may_pass;
        }
    }
    return status >= 500 || status == 429;
}
