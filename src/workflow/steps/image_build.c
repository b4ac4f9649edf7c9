#include "workflow/steps/image_build.h"

#include "base/loop.h"
#include "base/program.h"
#include "base/text.h"
#include "docker/pull.h"
#include "workflow/builtin/child.h"
#include "workflow/steps/dockerignore.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_TEXT_BYTES = 1024 * 1024,
    MAX_CONTEXT_MIB = 1024,
};

struct JxImageBuild {
    JxLog *log;
    JxEngine *engine;
    char *folder, *dockerfile; /* the context, and the file's name in it */
    char *archive;
    JxChild *packing;
    JxCall *call;
    GString *line; /* the part of a message that has come */
    char *image;
    GError *error;
    JxImageBuilt done;
    void *data;
};

typedef struct {
    const JxImageBuild *build;
    JxDockerignore *ignore;
    GString *names; /* each ends with a NUL */
    gint64 bytes;
} Listing;

static bool list_folder(Listing *listing, const char *relative, GError **error);

static bool list_entry(Listing *listing, const char *relative, GError **error)
{
    g_autofree char *path = g_build_filename(listing->build->folder, relative, NULL);
    /* The builder needs these two, and leaves them out of the image if it is told to. */
    bool wanted = g_str_equal(relative, listing->build->dockerfile) ||
                  g_str_equal(relative, ".dockerignore") ||
                  !jx_dockerignore_excludes(listing->ignore, relative);
    if (!wanted && !jx_dockerignore_has_exceptions(listing->ignore))
        return true;
    struct stat status;
    if (lstat(path, &status) != 0)
        return jx_fail_errno(error, "cannot read %s", path);
    if (wanted) {
        g_string_append_len(listing->names, relative, (gssize)strlen(relative) + 1);
        listing->bytes += status.st_size;
    }
    if (listing->bytes > (gint64)MAX_CONTEXT_MIB * 1024 * 1024)
        return jx_fail(error, JX_ERROR_INVALID,
                       "its folder holds more than %d MiB; narrow it with a .dockerignore",
                       MAX_CONTEXT_MIB);
    return !S_ISDIR(status.st_mode) || list_folder(listing, relative, error);
}

static bool list_folder(Listing *listing, const char *relative, GError **error)
{
    g_autofree char *path = g_build_filename(listing->build->folder, relative, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(relative, name, NULL);
        if (!list_entry(listing, entry, error))
            return false;
    }
    return folder != NULL;
}

static JxDockerignore *read_ignore(const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, ".dockerignore", NULL);
    g_autofree char *text = g_file_test(path, G_FILE_TEST_EXISTS)
                                ? jx_read_text(path, MAX_TEXT_BYTES, error)
                                : g_strdup("");
    JxDockerignore *ignore = text ? jx_dockerignore_parse(text, error) : NULL;
    if (text && !ignore)
        g_prefix_error(error, ".dockerignore: ");
    return ignore;
}

typedef struct {
    const JxWork *work;
    bool done;
} Pull;

static void on_pulled(const GError *error, void *data)
{
    Pull *pull = data;
    if (error)
        jx_work_log(pull->work, "Warning: %s", error->message);
    pull->done = true;
}

static void pull_if_missing(const JxWork *work, const char *image)
{
    JxEngine *engine = jx_engine_new(NULL);
    if (!engine)
        return;
    g_autofree char *path = jx_url_path("/images/%s/json", image);
    json_auto_t *present = jx_engine_fetch(engine, &(JxRequest){.path = path}, NULL);
    if (!present) {
        jx_work_log(work, "Pulling %s", image);
        Pull pull = {work};
        jx_pull_start(engine, &(JxPullRequest){image, .stall_ms = JX_PULL_STALL_MS},
                      &(JxPullEvents){.done = on_pulled}, &pull);
        jx_loop_run_until(&pull.done);
    }
    jx_engine_free(engine);
}

/* The builder would pull with no login and no second try. It keeps the last word, and so reports
 * what is wrong here. A name with no '/' may be an earlier stage's, and needs no login. */
static void pull_bases(const JxWork *work, const JxImageBuild *build)
{
    g_autofree char *path = g_build_filename(build->folder, build->dockerfile, NULL);
    g_autofree char *text = jx_read_text(path, MAX_TEXT_BYTES, NULL);
    g_autoptr(GRegex) from = g_regex_new("^\\h*FROM\\h+([\\w.:-]+/[\\w.:@/-]+)(?!\\S)",
                                         G_REGEX_MULTILINE | G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(from, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *image = g_match_info_fetch(match, 1);
        pull_if_missing(work, image);
    }
}

/* In a child. */
static bool pack(JxWork *work, void *data, GError **error)
{
    const JxImageBuild *build = data;
    pull_bases(work, build);
    g_autoptr(JxDockerignore) ignore = read_ignore(build->folder, error);
    g_autoptr(GString) names = g_string_new(NULL);
    if (!ignore || !list_folder(&(Listing){build, ignore, names}, "", error))
        return false;
    g_autofree char *list = g_strconcat(build->archive, ".list", NULL);
    if (!g_file_set_contents_full(list, names->str, (gssize)names->len,
                                  G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
        return false;
    JxProgramCall call = {
        .argv = (const char *[]){"tar", "--create", "--file", build->archive, "--no-recursion",
                                 "--owner=0", "--group=0", "--null", "--files-from", list, NULL},
        .folder = build->folder,
    };
    g_autoptr(GString) output = jx_program_output(&call, error);
    return output != NULL;
}

void jx_image_build_cancel(JxImageBuild *build)
{
    jx_child_cancel(&build->packing);
    jx_call_clear(&build->call);
    g_string_free(build->line, TRUE);
    g_clear_error(&build->error);
    g_free(build->folder);
    g_free(build->dockerfile);
    g_free(build->archive);
    g_free(build->image);
    g_free(build);
}

static void finish(JxImageBuild *build, const GError *cause)
{
    g_autoptr(GError) error = cause ? g_error_copy(cause) : g_steal_pointer(&build->error);
    g_autofree char *image = g_steal_pointer(&build->image);
    if (!error && !image)
        jx_fail(&error, JX_ERROR_FAILED, "the engine named no image");
    g_prefix_error(&error, "cannot build the action's image: ");
    JxImageBuilt done = build->done;
    void *data = build->data;
    jx_log_flush(build->log);
    jx_image_build_cancel(build);
    done(error ? NULL : image, error, data);
}

static void take_message(JxImageBuild *build, const char *line, size_t length)
{
    json_auto_t *message = json_loadb(line, length, 0, NULL);
    const char *text = jx_json_string(message, "stream");
    const char *image = jx_json_string(message, "aux.ID");
    const char *failure = jx_json_string(message, "errorDetail.message");
    if (!failure)
        failure = jx_json_string(message, "error");
    if (text)
        jx_log_write(build->log, text, strlen(text));
    if (image) {
        g_free(build->image);
        build->image = g_strdup(image);
    }
    if (failure && !build->error)
        jx_fail(&build->error, JX_ERROR_FAILED, "%s", failure);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    JxImageBuild *build = data;
    for (const char *end; (end = memchr(bytes, '\n', length));) {
        g_string_append_len(build->line, bytes, end - bytes);
        take_message(build, build->line->str, build->line->len);
        g_string_truncate(build->line, 0);
        length -= end + 1 - bytes;
        bytes = end + 1;
    }
    g_string_append_len(build->line, bytes, (gssize)length);
}

static void on_reply(const JxReply *reply, void *data)
{
    on_bytes("\n", 1, data);
    finish(data, reply->error);
}

static void on_line(const char *line, void *data)
{
    jx_log_line(((JxImageBuild *)data)->log, "%s", line);
}

static void on_packed(const json_t *result, const GError *pack_error, void *data)
{
    static const JxCallEvents events = {.bytes = on_bytes, .done = on_reply};
    JxImageBuild *build = data;
    g_autoptr(GMappedFile) archive =
        pack_error ? NULL : g_mapped_file_new(build->archive, FALSE, &build->error);
    unlink(build->archive);
    if (!archive) {
        finish(build, pack_error);
        return;
    }
    g_autoptr(GBytes) body = g_mapped_file_get_bytes(archive);
    g_autofree char *path = jx_url_path("/build?forcerm=1&dockerfile=%s", build->dockerfile);
    JxRequest request = {"POST", path, .body = body, .content_type = "application/x-tar"};
    jx_engine_stream(&build->call, build->engine, &request, &events, build);
}

JxImageBuild *jx_image_build_start(const JxJobSite *site, JxEngine *engine, const char *dockerfile,
                                   JxImageBuilt done, void *data)
{
    static const JxChildEvents events = {on_line, on_packed};
    g_autofree char *random = jx_random_hex(16);
    JxImageBuild *build = g_new(JxImageBuild, 1);
    *build = (JxImageBuild){
        .log = site->log,
        .engine = engine,
        .folder = g_path_get_dirname(dockerfile),
        .dockerfile = g_path_get_basename(dockerfile),
        .archive = g_strdup_printf("%s/_context_%s.tar", site->workspace->root, random),
        .line = g_string_new(NULL),
        .done = done,
        .data = data,
    };
    jx_child_start(&build->packing, pack, build, &events, build);
    return build;
}
