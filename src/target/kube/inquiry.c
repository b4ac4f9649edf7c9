#include "target/kube/inquiry.h"

#include "base/loop.h"
#include "docker/registry.h"

#if defined(__x86_64__)
#define ARCHITECTURE "amd64"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#else
#define ARCHITECTURE "unknown"
#endif

enum {
    ERROR_MS = 1000, /* after this, a question that failed is asked again */
};

struct JxInquiries {
    GHashTable *permissions; /* of Question, by JxNamespace */
    GHashTable *images;      /* of Question, by name */
    GHashTable *waiters;     /* their callbacks, by their data */
};

typedef struct {
    JxInquiries *inquiries;
    JxKubeCall *call;
    JxRegistryQuery *query;
    gint64 answered_at;
    json_t *answer;
    GError *error;
} Question;

static void question_free(void *data)
{
    g_autofree Question *question = data;
    jx_kube_call_clear(&question->call);
    jx_registry_query_free(question->query);
    json_decref(question->answer);
    g_clear_error(&question->error);
}

JxInquiries *jx_inquiries_new(void)
{
    JxInquiries inquiries = {g_hash_table_new_full(NULL, NULL, NULL, question_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, question_free),
                             g_hash_table_new(NULL, NULL)};
    return g_memdup2(&inquiries, sizeof inquiries);
}

void jx_inquiries_free(JxInquiries *inquiries)
{
    g_hash_table_unref(inquiries->permissions);
    g_hash_table_unref(inquiries->images);
    g_hash_table_unref(inquiries->waiters);
    g_free(inquiries);
}

void jx_inquiries_leave(JxInquiries *inquiries, void *data)
{
    g_hash_table_remove(inquiries->waiters, data);
}

static gboolean wake(void *data, void *changed, void *unused)
{
    ((JxCallback)changed)(data);
    return TRUE;
}

static void take_answer(json_t *answer, const GError *error, void *data)
{
    Question *question = data;
    question->answered_at = jx_now();
    question->answer = json_incref(answer);
    question->error = error ? g_error_copy(error) : NULL;
    g_clear_pointer(&question->query, jx_registry_query_free);
    g_hash_table_foreach_remove(question->inquiries->waiters, wake, NULL);
}

/* A cluster that will not say is tried. */
static void on_permission(const JxReply *reply, void *question)
{
    take_answer(reply->json, !reply->status || reply->status == 401 ? reply->error : NULL,
                question);
}

static Question *find(GHashTable *questions, const void *key, bool is_new)
{
    Question *question = g_hash_table_lookup(questions, key);
    bool is_stale =
        is_new && question && question->error && jx_now() - question->answered_at >= ERROR_MS;
    return is_stale ? NULL : question;
}

static char *find_obstacle(const JxSpec *spec, const Question *permission, const Question *image,
                           bool needs_command)
{
    g_auto(GStrv) platform = g_strsplit(spec->platform ? spec->platform : "", "/", -1);
    const char *architecture = platform[0] && platform[1]
                                   ? platform[1]
                                   : jx_json_string(image ? image->answer : NULL, "Architecture");
    if (json_is_false(jx_json_at(spec->request, "HostConfig.Init")))
        return g_strdup("--init=false asks for that");
    if (json_is_false(jx_json_at(permission->answer, "status.allowed")))
        return g_strdup("the role may not get and create pods/exec");
    if (architecture && !g_str_equal(architecture, ARCHITECTURE))
        return g_strdup_printf("it runs on %s, and this jobexec is built for " ARCHITECTURE,
                               architecture);
    if (needs_command && image->error)
        return g_strdup_printf("the ENTRYPOINT of %s is unknown (%s); --entrypoint names it, and "
                               "--entrypoint '' says that there is none",
                               spec->image, image->error->message);
    return NULL;
}

bool jx_inquire(JxInquiries *inquiries, const JxNamespace *namespace, const JxSpec *spec,
                bool needs_command, JxFindings *findings, JxCallback changed, void *data)
{
    bool is_new = !findings->is_asked;
    findings->is_asked = true;
    Question *permission = find(inquiries->permissions, namespace, is_new);
    if (!permission) {
        permission = g_memdup2(&(Question){inquiries}, sizeof *permission);
        g_hash_table_insert(inquiries->permissions, (void *)namespace, permission);
        jx_kube_ask_permission(&permission->call, namespace, "get", "pods/exec", on_permission,
                               permission);
    }
    needs_command &= !json_array_size(jx_json_at(spec->request, "Entrypoint"));
    Question *image = needs_command ? find(inquiries->images, spec->image, is_new) : NULL;
    if (needs_command && !image) {
        image = g_memdup2(&(Question){inquiries}, sizeof *image);
        g_hash_table_insert(inquiries->images, g_strdup(spec->image), image);
        image->query = jx_registry_describe(spec->image, ARCHITECTURE, take_answer, image);
    }
    if (!permission->answered_at || (image && !image->answered_at && !permission->error)) {
        g_hash_table_insert(inquiries->waiters, data, (void *)changed);
        return false;
    }
    findings->error = permission->error ? g_error_copy(permission->error) : NULL;
    findings->obstacle = find_obstacle(spec, permission, image, needs_command);
    findings->image = image ? json_incref(image->answer) : NULL;
    return true;
}

void jx_findings_clear(JxFindings *findings)
{
    g_clear_error(&findings->error);
    g_free(findings->obstacle);
    json_decref(findings->image);
}
