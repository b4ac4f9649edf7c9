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
    JX_ERROR_EXHAUSTED, /* we have run out of descriptors */
} JxErrorCode;

GQuark jx_error_quark(void);

/* Whether the other side may never have got the request, which is worth sending again later. */
bool jx_error_is_unanswered(const GError *error);

/* The end of an asynchronous call. `error` is NULL after a success, and lasts until this returns.
 */
typedef void (*JxDone)(const GError *error, void *data);

/* Both set *error and return false, so that a failure is one statement. */
bool jx_fail(GError **error, JxErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Appends ": " and the text of errno. */
bool jx_fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
