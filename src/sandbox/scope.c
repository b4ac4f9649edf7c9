#include "sandbox/scope.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/owner.h"
#include "base/scratch.h"
#include "cards/pipeline.h"

#include <fcntl.h>
#include <unistd.h>

/* Files, joined by colons. Whoever makes something in a scope creates that scope's file. */
#define MARK_VARIABLE "JOBEXEC_SCOPE_MARK"

const char *jx_inherited_scopes(void)
{
    return jx_getenv(JX_SCOPE_VARIABLE);
}

bool jx_mark_inherited_scopes(GError **error)
{
    g_auto(GStrv) marks =
        g_strsplit(jx_getenv(MARK_VARIABLE) ? jx_getenv(MARK_VARIABLE) : "", ":", 0);
    for (char **mark = marks; *mark; mark++) {
        JX_AUTO_FD int fd = open(*mark, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
        if (fd < 0)
            return jx_fail_errno(error, "cannot create %s", *mark);
    }
    return true;
}

char *jx_scope_of(const JxRecord *record)
{
    return g_strconcat(record->owner, "-", record->id, NULL);
}

static char *append(const char *inherited, const char *separator, const char *own)
{
    return inherited ? g_strconcat(inherited, separator, own, NULL) : g_strdup(own);
}

char *jx_scope_label(const JxRecord *record)
{
    /* What helps to undo a dead owner's record is ours, or any purge would remove it. */
    g_autofree char *own = g_strconcat(jx_owner_self(), "-", record->id, NULL);
    return append(jx_inherited_scopes(), "/", own);
}

/* Takes over `value`. */
static void set_detail(JxRecord *record, const char *detail, json_t *value)
{
    JxResource *scope = jx_record_find(record, 0, JX_RESOURCE_SCOPE);
    if (scope)
        jx_record_set(record, scope, detail, value);
    else
        jx_record_add(record, (JxResource){JX_RESOURCE_SCOPE, JX_TARGET_DOCKER, 0,
                                           json_pack("{so}", detail, value), -1});
}

void jx_record_scope(JxRecord *record)
{
    set_detail(record, "used", json_true());
}

bool jx_hand_down_scope(JxRecord *record, json_t *variables, GError **error)
{
    g_autofree char *folder = jx_user_folder(error);
    if (!folder)
        return false;
    g_autofree char *scope = jx_scope_of(record);
    g_autofree char *mark = g_strconcat(folder, "/", scope, "-used", NULL);
    set_detail(record, "mark", json_string(mark));
    g_autofree char *label = jx_scope_label(record);
    g_autofree char *marks = append(jx_getenv(MARK_VARIABLE), ":", mark);
    json_object_set_new(variables, JX_SCOPE_VARIABLE, jx_json_text(label));
    json_object_set_new(variables, MARK_VARIABLE, jx_json_text(marks));
    return true;
}

bool jx_scope_was_used(const JxResource *scope)
{
    const char *mark = jx_json_string(scope->details, "mark");
    return jx_json_true(scope->details, "used") || (mark && access(mark, F_OK) == 0);
}

void jx_scope_remove_mark(const JxResource *scope)
{
    const char *mark = jx_json_string(scope->details, "mark");
    if (mark)
        unlink(mark);
}
