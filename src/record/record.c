#include "record/record.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/text.h"
#include "lockqueue/lock_queue.h"
#include "record/keeper_link.h"
#include "record/state_folder.h"

#include <fcntl.h>

enum {
    FORMAT_VERSION = 1,
    ID_DIGITS = 12,
};

static const char *const KIND_NAMES[] = {"processes", "scope",  "container", "lease",
                                         "files",     "folder", "lock",      NULL};
static const char *const TARGET_NAMES[] = {"host", "docker", "kube", NULL};

struct JxRecords {
    JxKeeperLink *keeper; /* NULL in the keeper */
    JxStateFolder *folder;
};

JxRecords *jx_records_new(const char *keeper)
{
    JxRecords records = {keeper ? jx_keeper_link_new(keeper) : NULL, jx_state_folder_new()};
    return g_memdup2(&records, sizeof records);
}

void jx_records_free(JxRecords *records)
{
    jx_state_folder_free(records->folder);
    jx_keeper_link_free(records->keeper);
    g_free(records);
}

const GError *jx_records_error(const JxRecords *records)
{
    return records && records->keeper ? jx_keeper_link_error(records->keeper) : NULL;
}

JxStateFolder *jx_records_folder(const JxRecords *records)
{
    return records->folder;
}

/* With `is_left` the keeper takes it over. That must not happen while we are undoing it. */
static void save(JxRecord *record, bool is_left)
{
    if (!record->records)
        return;
    json_t *resources = json_array();
    g_autoptr(GArray) locks = g_array_new(FALSE, FALSE, sizeof(int));
    for (guint i = 0; i < record->resources->len; i++) {
        const JxResource *resource = record->resources->pdata[i];
        json_array_append_new(
            resources, json_pack("{ss ss si sO sb}", "kind", KIND_NAMES[resource->kind], "target",
                                 TARGET_NAMES[resource->target], "sandbox", resource->sandbox,
                                 "details", resource->details, "lock", resource->lock >= 0));
        if (resource->lock >= 0)
            g_array_append_val(locks, resource->lock);
    }
    json_auto_t *stored =
        json_pack("{si ss ss sb so}", "version", FORMAT_VERSION, "id", record->id, "owner",
                  record->owner, "abandoned", is_left, "resources", resources);
    g_autofree char *text = jx_json_dump(stored, JSON_COMPACT);
    if (record->records->keeper)
        jx_keeper_link_send(record->records->keeper, record->id, text, locks);
    if (!record->file)
        record->file = jx_record_file_open(record->records->folder, record->id);
    jx_record_file_write(record->file, text);
}

static void resource_free(void *data)
{
    JxResource *resource = data;
    jx_close(&resource->lock);
    json_decref(resource->details);
    g_free(resource);
}

static JxRecord *record_new(JxRecords *records, const char *id, const char *owner)
{
    JxRecord record = {records, g_strdup(id), g_strdup(owner),
                       g_ptr_array_new_with_free_func(resource_free)};
    return g_memdup2(&record, sizeof record);
}

JxRecord *jx_record_new(JxRecords *records)
{
    g_autofree char *id = jx_random_hex(ID_DIGITS);
    return record_new(records, id, jx_owner_self());
}

void jx_record_close(JxRecord *record)
{
    if (!record)
        return;
    if (record->resources->len)
        save(record, true);
    if (record->file)
        jx_record_file_close(record->file, record->resources->len == 0);
    g_ptr_array_unref(record->resources);
    g_free(record->id);
    g_free(record->owner);
    g_free(record);
}

static JxResource *append(JxRecord *record, JxResource resource)
{
    resource.details = resource.details ? resource.details : json_object();
    resource.lock = resource.lock < 0 ? -1 : fcntl(resource.lock, F_DUPFD_CLOEXEC, 0);
    record->last_sandbox = MAX(record->last_sandbox, resource.sandbox);
    JxResource *added = g_memdup2(&resource, sizeof resource);
    g_ptr_array_add(record->resources, added);
    return added;
}

JxResource *jx_record_add(JxRecord *record, JxResource resource)
{
    JxResource *added = append(record, resource);
    save(record, false);
    return added;
}

JxResource *jx_record_find(const JxRecord *record, unsigned sandbox, JxResourceKind kind)
{
    for (guint i = 0; i < record->resources->len; i++) {
        JxResource *resource = record->resources->pdata[i];
        if (resource->sandbox == sandbox && resource->kind == kind)
            return resource;
    }
    return NULL;
}

void jx_record_set(JxRecord *record, JxResource *resource, const char *detail, json_t *value)
{
    if (json_object_set_new(resource ? resource->details : NULL, detail, value) == 0)
        save(record, false);
}

void jx_record_drop(JxRecord *record, JxResource *resource)
{
    if (!resource)
        return;
    jx_lock_release(resource->lock);
    g_ptr_array_remove(record->resources, resource);
    save(record, false);
}

bool jx_record_is_detached(const JxRecord *record)
{
    bool is_detached = false;
    for (guint i = 0; i < record->resources->len; i++)
        is_detached |=
            jx_json_true(((JxResource *)record->resources->pdata[i])->details, JX_DETAIL_DETACHED);
    return is_detached;
}

static int index_of(const char *const *names, const char *name)
{
    for (int i = 0; name && names[i]; i++) {
        if (g_str_equal(names[i], name))
            return i;
    }
    return -1;
}

JxRecord *jx_record_decode(JxRecords *records, const json_t *stored, const GArray *locks)
{
    const char *id = jx_json_string(stored, "id"), *owner = jx_json_string(stored, "owner");
    if (jx_json_integer(stored, "version") != FORMAT_VERSION || !id || !owner)
        return NULL;
    JxRecord *record = record_new(records, id, owner);
    record->is_abandoned = true;
    const json_t *resources = jx_json_at(stored, "resources");
    guint locks_taken = 0;
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *item = json_array_get(resources, i);
        int kind = index_of(KIND_NAMES, jx_json_string(item, "kind"));
        int target = index_of(TARGET_NAMES, jx_json_string(item, "target"));
        bool has_lock = jx_json_true(item, "lock") && locks && locks_taken < locks->len;
        int lock = has_lock ? g_array_index(locks, int, locks_taken++) : -1;
        const json_t *details = jx_json_at(item, "details");
        if (kind >= 0 && target >= 0)
            append(record,
                   (JxResource){kind, target, (unsigned)jx_json_integer(item, "sandbox"),
                                json_is_object(details) ? json_deep_copy(details) : NULL, lock});
    }
    /* Opening the file takes its lock, which tells later commands that the record is seen to. */
    if (records)
        record->file = jx_record_file_open(records->folder, id);
    return record;
}
