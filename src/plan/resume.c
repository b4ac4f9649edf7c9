/* A job gets a random stamp each time it runs. A job's fingerprint covers its definition and the
 * stamps of its needs. So a success counts only as long as the successes that it was built on
 * count, however many interrupted runs lie between. Fingerprints are stored, so the way in which
 * they are made must not change. */
#include "plan/resume.h"

#include "base/text.h"
#include "base/worktree.h"
#include "expr/spelling.h"
#include "report/provenance.h"

#include <string.h>

enum {
    FINGERPRINT_DIGITS = 32
};

struct JxResume {
    const JxRunSettings *settings;
    JxFolder *folder;
    GHashTable *repeats; /* how many jobs have had each digest */
    GHashTable *files;   /* a stamp or NULL, by folder */
    json_t *images;      /* an id or null, by name */
    guint outdated;      /* kept jobs whose files or image have changed */
    guint uncompared;    /* kept jobs whose files git does not track */
};

JxResume *jx_resume_new(const JxRunSettings *settings, JxFolder *folder)
{
    JxResume *resume = g_new(JxResume, 1);
    *resume = (JxResume){
        .settings = settings,
        .folder = folder,
        .repeats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .images = json_object(),
    };
    return resume;
}

void jx_resume_free(JxResume *resume)
{
    g_hash_table_unref(resume->repeats);
    g_hash_table_unref(resume->files);
    json_decref(resume->images);
    g_free(resume);
}

static guint64 sum_of_stamps(const GPtrArray *nodes)
{
    guint64 sum = 0;
    for (guint i = 0; nodes && i < nodes->len; i++)
        sum += ((JxNode *)nodes->pdata[i])->stamp;
    return sum;
}

static void feed(GChecksum *sum, const char *text)
{
    g_checksum_update(sum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static char *digest(GChecksum *sum)
{
    return g_strndup(g_checksum_get_string(sum), FINGERPRINT_DIGITS);
}

/* A digest of the node's place in the graph, and of all that came before it. */
static const char *inputs_of(JxNode *node)
{
    if (node->inputs || !node->parent)
        return node->parent ? node->inputs : "";
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(node->parent));
    /* A number is only a position: a leg or a line is the same job when others come before it. */
    feed(sum, node->key[strspn(node->key, G_CSET_DIGITS)] ? node->key : "");
    /* A value's spelling counts only where it is pasted. */
    json_auto_t *plain = jx_spelling_drop(node->matrix);
    g_autofree char *values = plain ? jx_json_dump(plain, JSON_SORT_KEYS) : NULL;
    feed(sum, values ? values : "");
    guint64 stamps = GUINT64_TO_LE(sum_of_stamps(node->needs));
    g_checksum_update(sum, (const guchar *)&stamps, sizeof stamps);
    node->inputs = digest(sum);
    return node->inputs;
}

const char *jx_resume_fingerprint(JxResume *resume, JxNode *job)
{
    if (job->fingerprint)
        return job->fingerprint;
    const JxRunSettings *settings = resume->settings;
    g_autofree char *definition = settings->front_end->definition(job, settings->data);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    feed(sum, inputs_of(job));
    feed(sum, definition);

    /* The same line twice is two jobs. */
    char *shared = digest(sum);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(resume->repeats, shared)) + 1;
    job->fingerprint = g_strdup_printf("%s%x", shared, count);
    g_hash_table_insert(resume->repeats, shared, GUINT_TO_POINTER(count));
    return job->fingerprint;
}

JxOutcome *jx_resume_keep(JxResume *resume, JxNode *job, char **why_again)
{
    const JxRunSettings *settings = resume->settings;
    g_autoptr(JxOutcome) outcome =
        jx_folder_find(resume->folder, jx_resume_fingerprint(resume, job));
    g_autofree char *why = NULL;
    if (!outcome || !settings->front_end->keeps(job, outcome, resume, &why, settings->data)) {
        *why_again = g_steal_pointer(&why);
        return NULL;
    }
    resume->outdated += why != NULL;
    g_autofree char *reason =
        g_strconcat("it succeeded in an earlier run", why ? ", " : NULL, why, NULL);
    g_free(outcome->reason);
    outcome->reason = jx_printable(reason);
    job->stamp = outcome->stamp;
    json_decref(job->outputs);
    job->outputs = json_deep_copy(outcome->outputs);
    /* This run may know secrets that the earlier one did not. */
    jx_masker_apply_json(settings->masker, outcome->outputs);
    return g_steal_pointer(&outcome);
}

guint64 jx_resume_start(JxNode *job)
{
    return job->stamp = (guint64)g_random_int() << 32 | g_random_int();
}

void jx_resume_end(JxNode *node)
{
    if (node->stamp)
        return;
    /* A group, or a job that did not run, has a stamp that follows from its inputs and children. */
    g_autofree char *digits = g_strndup(inputs_of(node), 16);
    node->stamp = g_ascii_strtoull(digits, NULL, 16) + sum_of_stamps(node->children);
}

char *jx_resume_warning(const JxResume *resume)
{
    guint count = resume->outdated ? resume->outdated : resume->uncompared;
    if (!count)
        return NULL;
    return g_strdup_printf(
        "warning: --resume kept %u job%s %s; leave it out to run all", count, jx_plural(count),
        resume->outdated ? "that may not pass on the present files or images"
                         : "on files that git cannot compare with the present ones");
}

const char *jx_resume_files(JxResume *resume, const char *folder)
{
    if (!g_hash_table_contains(resume->files, folder))
        g_hash_table_insert(resume->files, g_strdup(folder),
                            jx_worktree_stamp(folder, resume->settings->out));
    return g_hash_table_lookup(resume->files, folder);
}

char *jx_resume_compare_files(JxResume *resume, const char *folder, const char *earlier)
{
    const char *present = jx_resume_files(resume, folder);
    if (earlier && present)
        return jx_worktree_compare(earlier, present);
    resume->uncompared++;
    return NULL;
}

void jx_resume_each_success(const JxResume *resume, JxOutcomeVisitor visit, void *data)
{
    jx_folder_each_success(resume->folder, visit, data);
}

json_t *jx_resume_images(JxResume *resume)
{
    return resume->images;
}

char *jx_resume_compare_image(const JxResume *resume, const char *name, const char *earlier)
{
    const char *present = json_string_value(json_object_get(resume->images, name));
    if (!earlier || !present || g_str_equal(earlier, present))
        return NULL;
    g_autofree char *id = jx_short_image_id(earlier);
    return g_strdup_printf("in an image that has changed since (%s)", id);
}

char *jx_resume_join_changes(char *of_files, char *of_image)
{
    if (!of_files || !of_image)
        return of_files ? of_files : of_image;
    char *both = g_strconcat(of_files, ", and ", of_image, NULL);
    g_free(of_files);
    g_free(of_image);
    return both;
}
