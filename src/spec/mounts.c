/* -v, --mount and --tmpfs. */
#include "spec/mounts.h"

#include "base/text.h"
#include "base/units.h"
#include "spec/draft.h"
#include "spec/values.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

char *jx_mount_target(const char *path, GError **error)
{
    /* GLib would keep two leading slashes. */
    g_autofree char *clean = g_canonicalize_filename(path + strspn(path, "/"), "/");
    if (*path == '/' && clean[1])
        return g_steal_pointer(&clean);
    jx_invalid(error, path, "a place to mount at: give an absolute path other than /");
    return NULL;
}

/* As in Docker, a path is relative only if it starts with a dot. */
static char *absolute_source(const JxSpec *spec, const char *source, GError **error)
{
    if (*source != '.')
        return g_strdup(source);
    if (!spec->draft->folder && !spec->draft->lint) {
        jx_fail(error, JX_ERROR_INVALID, "the current directory no longer exists");
        return NULL;
    }
    g_autofree char *path = g_canonicalize_filename(source, spec->draft->lint ? "/" : NULL);
    return jx_check_utf8(path, error) ? g_steal_pointer(&path) : NULL;
}

/* Takes over mount.value. Its strings are copied. */
static bool add(JxSpec *spec, JxMount mount, GError **error)
{
    GPtrArray *mounts = spec->draft->mounts;
    mount.layer = spec->draft->layer;
    mount.host_path = g_strdup(mount.host_path);
    mount.target = jx_mount_target(mount.target, error);
    bool valid = mount.target != NULL;
    for (guint i = mounts->len; valid && i-- > 0;) {
        const JxMount *other = mounts->pdata[i];
        if (!g_str_equal(other->target, mount.target))
            continue;
        bool replaces = other->layer < mount.layer || json_equal(other->value, mount.value) ||
                        (other->kind == JX_MOUNT_TMPFS && mount.kind == JX_MOUNT_TMPFS);
        if (replaces)
            g_ptr_array_remove_index(mounts, i);
        else if (other->kind != JX_MOUNT_ANONYMOUS && mount.kind != JX_MOUNT_ANONYMOUS)
            valid = jx_fail(error, JX_ERROR_INVALID, "something else is mounted at %s already",
                            mount.target);
    }
    if (valid)
        g_ptr_array_add(mounts, g_rc_box_dup(sizeof mount, &mount));
    else
        jx_mount_clear(&mount);
    return valid;
}

static bool read_modes(const char *text, bool *read_only, GError **error)
{
    g_auto(GStrv) modes = g_strsplit(text, ",", -1);
    for (char **mode = modes; *mode; mode++) {
        if (!jx_is_one_of(*mode, "ro|rw|z|Z|nocopy|shared|slave|private|rshared|rslave|rprivate|"
                                 "consistent|cached|delegated"))
            return jx_invalid(error, *mode, "a mode of a mount, such as ro");
        *read_only |= g_str_equal(*mode, "ro");
    }
    return true;
}

JX_SETTER(jx_add_volume)
{
    g_autofree char *first = g_strdup(value);
    char *target = jx_cut(first, ':');
    if (!target)
        return add(spec, (JxMount){JX_MOUNT_ANONYMOUS, NULL, first, false, json_string(value)},
                   error);
    if (!*first)
        return jx_invalid(error, value, "SOURCE:DEST: the source is empty; is a variable unset?");
    g_autofree char *source = absolute_source(spec, first, error);
    if (!source)
        return false;
    if (*source != '/' && (strchr(source, '/') || *source == '~'))
        return jx_invalid(error, first,
                          "a volume's name; a path of the host starts with '/' or './'");
    const char *modes = jx_cut(target, ':');
    bool read_only = false;
    if (modes && !read_modes(modes, &read_only, error))
        return false;
    g_autofree char *bind = g_strconcat(source, value + strlen(first), NULL);
    return add(spec,
               (JxMount){JX_MOUNT_BIND_TEXT, *source == '/' ? source : NULL, target, read_only,
                         json_string(bind)},
               error);
}

JX_SETTER(jx_add_tmpfs)
{
    g_autofree char *target = g_strdup(value);
    const char *settings = jx_cut(target, ':');
    json_t *entry = json_pack("{ss}", target, settings ? settings : "");
    return add(spec, (JxMount){JX_MOUNT_TMPFS, NULL, target, false, entry}, error);
}

typedef enum {
    TEXT,
    SWITCH,
    PAIR,
    SIZE,
    OCTAL,
    RECURSION,
} FieldKind;

typedef struct {
    const char *names;
    FieldKind kind;
    const char *path;
} Field;

/* A key that starts with a type's name and a dash is for that type alone. */
static const Field mount_fields[] = {
    {"type", TEXT, "Type"},
    {"source|src", TEXT, "Source"},
    {"target|dst|destination", TEXT, "Target"},
    {"readonly|ro", SWITCH, "ReadOnly"},
    {"consistency", TEXT, "Consistency"},
    {"bind-propagation", TEXT, "BindOptions.Propagation"},
    {"bind-nonrecursive", SWITCH, "BindOptions.NonRecursive"},
    {"bind-recursive", RECURSION},
    {"bind-create-src", SWITCH, "BindOptions.CreateMountpoint"},
    {"volume-nocopy", SWITCH, "VolumeOptions.NoCopy"},
    {"volume-subpath", TEXT, "VolumeOptions.Subpath"},
    {"volume-label", PAIR, "VolumeOptions.Labels"},
    {"volume-driver", TEXT, "VolumeOptions.DriverConfig.Name"},
    {"volume-opt", PAIR, "VolumeOptions.DriverConfig.Options"},
    {"tmpfs-size", SIZE, "TmpfsOptions.SizeBytes"},
    {"tmpfs-mode", OCTAL, "TmpfsOptions.Mode"},
    {"image-subpath", TEXT, "ImageOptions.Subpath"},
};

static const Field *find_field(const char *key, GError **error)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(mount_fields); i++) {
        if (jx_is_one_of(key, mount_fields[i].names))
            return &mount_fields[i];
        g_string_append(g_string_append(all, i ? "|" : ""), mount_fields[i].names);
    }
    g_auto(GStrv) names = g_strsplit(all->str, "|", -1);
    g_autofree char *hint = jx_suggestion(key, (const char *const *)names);
    g_autofree char *expected = g_strconcat("a key of a mount", hint, NULL);
    jx_invalid(error, key, expected);
    return NULL;
}

static bool set_recursion(json_t *mount, const char *value, GError **error)
{
    if (g_str_equal(value, "disabled"))
        jx_json_set(mount, "BindOptions.NonRecursive", json_true());
    else if (g_str_equal(value, "writable"))
        jx_json_set(mount, "BindOptions.ReadOnlyNonRecursive", json_true());
    else if (g_str_equal(value, "readonly"))
        jx_json_set(mount, "BindOptions.ReadOnlyForceRecursive", json_true());
    else if (!g_str_equal(value, "enabled"))
        return jx_invalid(error, value, "enabled, disabled, writable or readonly");
    return true;
}

static bool set_field(json_t *mount, const Field *field, char *value, GError **error)
{
    bool on = true;
    gint64 number = 0;
    switch (field->kind) {
    case TEXT:
        jx_json_set(mount, field->path, json_string(value));
        return true;
    case SWITCH:
        if (value && !jx_parse_switch(value, &on, error))
            return false;
        jx_json_set(mount, field->path, json_boolean(on));
        return true;
    case PAIR: {
        const char *text = jx_cut(value, '=');
        json_object_set_new(jx_json_ensure_object(mount, field->path), value,
                            json_string(text ? text : ""));
        return true;
    }
    case RECURSION:
        return set_recursion(mount, value, error);
    case SIZE:
        if (!jx_parse_size(value, &number, error))
            return false;
        break;
    case OCTAL:
        if (!g_ascii_string_to_signed(value, 8, 0, G_MAXUINT32, &number, NULL))
            return jx_invalid(error, value, "an octal mode, such as 1777");
        break;
    }
    jx_json_set(mount, field->path, json_integer(number));
    return true;
}

static bool read_mount(const char *text, json_t *mount, GError **error)
{
    g_auto(GStrv) keys = jx_split_fields(text, error);
    if (!keys)
        return false;
    for (char **key = keys; *key; key++) {
        char *value = jx_cut(*key, '=');
        for (char *letter = *key; *letter; letter++)
            *letter = g_ascii_tolower(*letter);
        const Field *field = find_field(*key, error);
        if (!field)
            return false;
        if (!value && field->kind != SWITCH)
            return jx_invalid(error, *key, "KEY=VALUE");
        if (!set_field(mount, field, value, error))
            return false;
    }
    g_autofree char *type = g_ascii_strdown(jx_json_string(mount, "Type"), -1);
    if (!jx_is_one_of(type, "bind|volume|tmpfs|image|cluster"))
        return jx_invalid(error, type, "a type of mount: bind, volume, tmpfs or image");
    json_object_set_new(mount, "Type", json_string(type));
    for (char **key = keys; *key; key++) {
        if (strchr(*key, '-') && !g_str_has_prefix(*key, type))
            return jx_fail(error, JX_ERROR_INVALID, "%s has no meaning for type=%s", *key, type);
    }
    return json_object_get(mount, "Target") ||
           jx_fail(error, JX_ERROR_INVALID, "target=PATH is missing");
}

JX_SETTER(jx_add_mount)
{
    json_auto_t *mount = json_pack("{ss}", "Type", "volume");
    if (!read_mount(value, mount, error))
        return false;
    const char *given = jx_json_string(mount, "Source");
    g_autofree char *source = absolute_source(spec, given ? given : "", error);
    if (!source)
        return false;
    if (given)
        json_object_set_new(mount, "Source", json_string(source));
    bool is_bind = g_str_equal(jx_json_string(mount, "Type"), "bind");
    if (is_bind && *source != '/')
        return jx_invalid(error, source, "the source of a bind: start it with '/' or './'");
    return add(spec,
               (JxMount){JX_MOUNT_OBJECT, is_bind ? source : NULL,
                         (char *)jx_json_string(mount, "Target"), jx_json_true(mount, "ReadOnly"),
                         json_incref(mount)},
               error);
}

static void note_missing_sources(JxSpec *spec)
{
    for (guint i = 0; i < spec->draft->mounts->len; i++) {
        const JxMount *mount = spec->draft->mounts->pdata[i];
        if (mount->kind == JX_MOUNT_BIND_TEXT && mount->host_path &&
            access(mount->host_path, F_OK) != 0 && errno == ENOENT)
            g_ptr_array_add(spec->notices,
                            g_strdup_printf("-v: %s does not exist here; if the engine lacks it "
                                            "too, the job gets a new, empty folder",
                                            mount->host_path));
    }
}

void jx_finish_mounts(JxSpec *spec)
{
    for (guint i = 0; i < spec->draft->mounts->len; i++) {
        const JxMount *mount = spec->draft->mounts->pdata[i];
        switch (mount->kind) {
        case JX_MOUNT_BIND_TEXT:
            jx_json_append(spec->request, "HostConfig.Binds", json_copy(mount->value));
            break;
        case JX_MOUNT_ANONYMOUS:
            json_object_set_new(jx_json_ensure_object(spec->request, "Volumes"),
                                json_string_value(mount->value), json_object());
            break;
        case JX_MOUNT_OBJECT:
            jx_json_append(spec->request, "HostConfig.Mounts", json_deep_copy(mount->value));
            break;
        case JX_MOUNT_TMPFS:
            json_object_update(jx_json_ensure_object(spec->request, "HostConfig.Tmpfs"),
                               mount->value);
            break;
        }
    }
    if (!spec->draft->lint && !spec->cluster.context)
        note_missing_sources(spec);
}
