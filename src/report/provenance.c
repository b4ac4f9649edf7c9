#include "report/provenance.h"

#include "base/worktree.h"

#include <string.h>

char *jx_short_image_id(const char *id)
{
    const char *colon = strchr(id, ':');
    return g_strndup(colon ? colon + 1 : id, 12);
}

static char *tell_of_code(const JxOutcome *first, const JxOutcome *second)
{
    g_autofree char *one = jx_worktree_format(first->code),
                    *other = jx_worktree_format(second->code);
    return g_strdup_printf("the jobs saw different code: %s had %s, and %s had %s", first->id, one,
                           second->id, g_str_equal(one, other) ? "other changes" : other);
}

static char *tell_of_image(const JxOutcome *first, const JxOutcome *second)
{
    g_autofree char *one = jx_short_image_id(first->image_id),
                    *other = jx_short_image_id(second->image_id);
    return g_strdup_printf("the jobs saw different code: the image %s was %s for %s, and %s for %s",
                           first->image, one, first->id, other, second->id);
}

JxProvenance jx_provenance_of(const GPtrArray *outcomes)
{
    JxProvenance provenance = {.images = g_ptr_array_new()};
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    const JxOutcome *latest = NULL;
    for (guint i = 0; i < outcomes->len; i++) {
        JxOutcome *job = outcomes->pdata[i];
        if (job->code && latest && !provenance.difference && !g_str_equal(job->code, latest->code))
            provenance.difference = tell_of_code(latest, job);
        if (job->code && (!latest || job->started_ms >= latest->started_ms))
            latest = job;

        if (job->image_id && g_hash_table_add(ids, job->image_id))
            g_ptr_array_add(provenance.images, job);
        if (!job->image_id || !job->image)
            continue;
        const JxOutcome *other = g_hash_table_lookup(by_name, job->image);
        if (!other)
            g_hash_table_insert(by_name, job->image, job);
        else if (!provenance.difference && !g_str_equal(other->image_id, job->image_id))
            provenance.difference = tell_of_image(other, job);
    }
    provenance.code = latest ? latest->code : NULL;
    return provenance;
}

void jx_provenance_clear(JxProvenance *provenance)
{
    g_clear_pointer(&provenance->images, g_ptr_array_unref);
    g_clear_pointer(&provenance->difference, g_free);
}
