#include "workflow/steps/container_notes.h"

#include "base/text.h"
#include "spec/security.h"

enum {
    MAX_PROFILE_BYTES = 1 << 20
};

/* The layout of the JSON does not count. NULL for what is no file, such as "unconfined". */
static char *digest_profile(const char *path)
{
    g_autofree char *text = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                                ? jx_read_text(path, MAX_PROFILE_BYTES, NULL)
                                : NULL;
    json_auto_t *profile = text ? json_loads(text, 0, NULL) : NULL;
    g_autofree char *compact = profile ? jx_json_dump(profile, JSON_COMPACT) : NULL;
    return text ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, compact ? compact : text, -1)
                : NULL;
}

void jx_container_notes_add(json_t *notes, const JxSandbox *sandbox, JxMasker *masker)
{
    const JxSpec *spec = sandbox->request.spec;
    if (!spec || !spec->image)
        return;
    const char *profile = jx_spec_seccomp_profile(spec);
    g_autofree char *digest = profile ? digest_profile(profile) : NULL;
    g_autofree char *path = digest ? jx_masker_apply(masker, profile) : NULL;
    g_autofree char *image = jx_masker_apply(masker, spec->image);
    json_array_append_new(notes, json_pack("{ss ss* ss* ss*}", "image", image, "image_id",
                                           jx_json_string(sandbox->image, "Id"), "seccomp", path,
                                           "seccomp_digest", digest));
}

bool jx_container_notes_profile_changed(const json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        const char *path = jx_json_string(note, "seccomp");
        g_autofree char *digest = path ? digest_profile(path) : NULL;
        if (path && g_strcmp0(digest, jx_json_string(note, "seccomp_digest")) != 0)
            return true;
    }
    return false;
}
