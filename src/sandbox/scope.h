/* A job's scope is a label on the containers and networks that must end with it. Its processes on
 * the host get the scope in their environment, so it also covers what they start through jobexec.
 */
#pragma once

#include "record/record.h"

/* The scopes of the jobs around this process, outermost first and joined by '/'; or NULL. */
const char *jx_inherited_scopes(void);
/* Tells each of those jobs that it will have to look for containers at its end. */
bool jx_mark_inherited_scopes(GError **error);

char *jx_scope_of(const JxRecord *record);
/* The inherited scopes, and then the record's own. */
char *jx_scope_label(const JxRecord *record);

/* Records that the scope must be purged. */
void jx_record_scope(JxRecord *record);
/* The same for a job whose processes run on the host, and may never use an engine. Sets the
 * variables that hand the scope down in `variables`, an object. */
bool jx_hand_down_scope(JxRecord *record, json_t *variables, GError **error);
/* Whether anything may carry the scope of this JX_RESOURCE_SCOPE. */
bool jx_scope_was_used(const JxResource *scope);
/* Once that resource is undone. */
void jx_scope_remove_mark(const JxResource *scope);
