#include "job/verdict.h"

#include "base/units.h"
#include "docker/engine.h"

#include <signal.h>

enum {
    DEFAULT_SHM_SIZE = 64 * 1024 * 1024
};

GQuark jx_exit_error_quark(void)
{
    return g_quark_from_static_string("jobexec-exit");
}

GError *jx_start_error(const char *message)
{
    int code = jx_engine_start_failure_code(message);
    return g_error_new(JX_EXIT_ERROR, code, "cannot start the container: %s", message);
}

void jx_verdict_from_text(JxVerdict *verdict, int code, bool final, const char *reason)
{
    if (verdict->known)
        return;
    verdict->known = true;
    verdict->text = g_strdup(reason);
    verdict->end = (JxAttemptEnd){.exit_code = code, .reason = verdict->text, .final = final};
}

void jx_verdict_from_error(JxVerdict *verdict, const GError *error)
{
    int code = error->domain == JX_EXIT_ERROR ? error->code : JX_EXIT_FAILURE;
    bool may_pass = error->domain == JX_ERROR
                        ? error->code == JX_ERROR_FAILED || error->code == JX_ERROR_UNREACHABLE ||
                              error->code == JX_ERROR_TIMED_OUT
                        : code == JX_EXIT_FAILURE;
    jx_verdict_from_text(verdict, code, !may_pass, error->message);
}

static char *explain_memory(const json_t *request, int code)
{
    const char *victim = code == JX_EXIT_SIGNAL + SIGKILL ? "the job" : "a process of the job";
    gint64 limit = jx_json_integer(request, "HostConfig.Memory");
    if (!limit)
        return g_strdup_printf("out of memory: %s was killed when the machine ran out", victim);
    g_autofree char *size = jx_format_size(limit);
    return g_strdup_printf("out of memory: %s was killed at the limit of %s (--memory)", victim,
                           size);
}

/* A write to a full /dev/shm is a bus error, and data loaders fill the default one. */
static char *shared_memory_hint(const json_t *request)
{
    if (g_strcmp0(jx_json_string(request, "HostConfig.IpcMode"), "host") == 0)
        return NULL;
    gint64 bytes = jx_json_integer(request, "HostConfig.ShmSize");
    g_autofree char *size = jx_format_size(bytes ? bytes : DEFAULT_SHM_SIZE);
    return g_strdup_printf("; /dev/shm holds only %s and may be full: raise --shm-size, or use "
                           "--ipc=host",
                           size);
}

static char *explain_signal(const json_t *request, int code, int signal)
{
    /* A shell gives the death of its child as 128+N, and so does the engine. */
    int number = code - JX_EXIT_SIGNAL;
    bool crash = number == SIGILL || number == SIGABRT || number == SIGBUS || number == SIGFPE ||
                 number == SIGKILL || number == SIGSEGV || number == SIGSYS;
    if (!signal && !crash)
        return NULL;
    g_autofree char *name = jx_format_signal(number);
    g_autofree char *words = g_ascii_strdown(g_strsignal(number), -1);
    g_autofree char *meaning = number == SIGKILL ? g_strdup("") : g_strdup_printf(" (%s)", words);
    g_autofree char *hint = number == SIGBUS ? shared_memory_hint(request) : NULL;
    g_autofree char *how =
        signal ? g_strdup("was killed by")
               : g_strdup_printf("ended with code %d, which stands for a death by", code);
    return g_strdup_printf("the job %s %s%s%s", how, name, meaning, hint ? hint : "");
}

void jx_verdict_from_exit(JxVerdict *verdict, const json_t *request, int code, int signal,
                          bool out_of_memory)
{
    g_autofree char *reason =
        out_of_memory ? explain_memory(request, code) : explain_signal(request, code, signal);
    jx_verdict_from_text(verdict, code, false, reason);
}

void jx_verdict_clear(JxVerdict *verdict)
{
    g_free(verdict->text);
    *verdict = (JxVerdict){0};
}
