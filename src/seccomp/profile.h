/* A profile in Docker's format, with its text, so that an error can give a line and a column. */
#pragma once

#include "base/json.h"

#define JX_ACT_ALLOW "SCMP_ACT_ALLOW"
#define JX_ACT_ERRNO "SCMP_ACT_ERRNO"

typedef struct {
    char *name; /* for messages */
    char *text;
    json_t *root;
} JxProfile;

JxProfile *jx_profile_parse(const char *name, const char *text, GError **error);
void jx_profile_free(JxProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxProfile, jx_profile_free)
/* Compact JSON. */
char *jx_profile_dump(const JxProfile *profile);

/* Reads an unsigned number of up to 64 bits, which is more than a jansson integer holds. */
bool jx_profile_number(const json_t *value, guint64 *number);
/* Sets "NAME:LINE:COLUMN: syscalls[3].action: ..." for a value inside the profile; returns false.
 */
bool jx_profile_fail(const JxProfile *profile, const json_t *value, GError **error,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);
