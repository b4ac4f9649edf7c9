/* Errors are GError values. They gain context on the way up (g_prefix_error), and only cmd/
 * prints them. A message is lower case, names the cause, then says what to do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define JX_ERROR jx_error_quark()

typedef enum {
    JX_ERROR_FAILED,
    JX_ERROR_INVALID,     /* the user's input is wrong */
    JX_ERROR_NOT_FOUND,   /* HTTP 404, a missing file */
    JX_ERROR_CONFLICT,    /* HTTP 409 */
    JX_ERROR_DENIED,      /* trying again cannot help */
    JX_ERROR_UNREACHABLE, /* no connection, or it broke */
    JX_ERROR_TIMED_OUT,
} JxErrorCode;

GQuark jx_error_quark(void);

/* Both set *error and return false, so that a failure is one statement. */
bool jx_fail(GError **error, JxErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of errno. */
bool jx_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
