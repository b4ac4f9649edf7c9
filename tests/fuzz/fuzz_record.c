/* A stored record, which may be damaged or from a later release. It is read, and never undone. */
#include "base/owner.h"
#include "record/record.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *stored = json_loadb((const char *)data, size, 0, NULL);
    JxRecord *record = jx_record_decode(NULL, stored, NULL);
    if (!record)
        return 0;
    g_assert(record->is_abandoned);
    for (guint i = 0; i < record->resources->len; i++) {
        const JxResource *resource = record->resources->pdata[i];
        g_assert(resource->kind < JX_RESOURCE_COUNT && resource->target < JX_TARGET_COUNT);
        g_assert(json_is_object(resource->details) && resource->lock == -1);
        g_assert(resource->sandbox <= record->last_sandbox);
    }
    jx_record_is_detached(record);
    g_assert(!jx_owner_is_dead(record->owner) || !jx_owner_pid(record->owner));
    jx_record_close(record);
    return 0;
}
