/* A profile in Docker's format, with the text that it came from, so that a fault has a place. */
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

/* check.c: the keys, types and words are those that an engine understands. */
bool jx_profile_check(const JxProfile *profile, GError **error);

/* compile.c: libseccomp accepts a checked profile, for this machine and a create request. */
bool jx_profile_compile(const JxProfile *profile, const json_t *request, GError **error);
/* Whether it keeps that request's container from making the call at all. */
bool jx_profile_blocks(const JxProfile *profile, const json_t *request, const char *call);
/* The words that compile.c knows; each list ends with NULL. */
extern const char *const jx_seccomp_actions[], *const jx_seccomp_operators[];
/* The calls that a checked rule is about. */
char **jx_rule_names(const json_t *rule);
