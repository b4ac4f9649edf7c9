#include "base/error.h"

#include <errno.h>

GQuark jx_error_quark(void)
{
    return g_quark_from_static_string("jobexec-error");
}

bool jx_fail(GError **error, JxErrorCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(JX_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool jx_fail_errno(GError **error, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    JxErrorCode code = JX_ERROR_FAILED;
    if (number == ENOENT)
        code = JX_ERROR_NOT_FOUND;
    else if (number == EACCES || number == EPERM)
        code = JX_ERROR_DENIED;
    return jx_fail(error, code, "%s: %s", what, g_strerror(number));
}

bool jx_error_is_unanswered(const GError *error)
{
    return error && error->domain == JX_ERROR &&
           (error->code == JX_ERROR_UNREACHABLE || error->code == JX_ERROR_TIMED_OUT ||
            error->code == JX_ERROR_EXHAUSTED);
}
