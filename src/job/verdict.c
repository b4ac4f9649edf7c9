#include "job/verdict.h"

#include "base/units.h"
#include "sandbox/sandbox.h"

#include <signal.h>

enum {
    DEFAULT_SHM_SIZE = 64 * 1024 * 1024
};

static char *explain_memory(const char *subject, const json_t *request, int code)
{
    g_autofree char *victim =
        g_strconcat(code == JX_EXIT_SIGNAL + SIGKILL ? "" : "a process of ", subject, NULL);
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
    if (!request || jx_json_is(request, "HostConfig.IpcMode", "host"))
        return NULL;
    gint64 bytes = jx_json_integer(request, "HostConfig.ShmSize");
    g_autofree char *size = jx_format_size(bytes ? bytes : DEFAULT_SHM_SIZE);
    return g_strdup_printf("; /dev/shm holds only %s and may be full: raise --shm-size, or use "
                           "--ipc=host",
                           size);
}

static char *explain_signal(const char *subject, const json_t *request, int code, int signal)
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
    return g_strdup_printf("%s %s %s%s%s", subject, how, name, meaning, hint ? hint : "");
}

JxVerdict jx_verdict_of(const JxProcessEnd *end, const char *subject, const json_t *settings,
                        gint64 grace_ms)
{
    JxVerdict verdict = {end->code, .stopped_by = end->stopped_by, .final = end->final,
                         .lost = end->lost};
    verdict.output_file = end->output_file ? g_bytes_ref(end->output_file) : NULL;
    if (end->lost) {
        verdict.reason = g_strdup_printf("%s's status is unknown: %s", subject, end->failure);
    } else if (end->failure) {
        verdict.reason = g_strdup(end->failure);
    } else if (end->stopped_by == JX_STOPPED_BY_OUTSIDER) {
        /* A job that saves its work and exits with 0 has still not finished it. */
        g_autofree char *name = jx_format_signal(end->stop_signal);
        verdict.exit_code = end->code ? end->code : JX_EXIT_SIGNAL + end->stop_signal;
        verdict.reason = g_strdup_printf(
            "%s was stopped from outside with %s, as by `docker stop` or a restart of the engine",
            subject, name);
    } else if (end->out_of_memory) {
        verdict.reason = explain_memory(subject, settings, end->code);
    } else {
        verdict.reason = explain_signal(subject, settings, end->code, end->signal);
    }
    if (end->grace_ran_out && grace_ms) {
        g_autofree char *grace = jx_format_duration(grace_ms);
        verdict.grace_notice = g_strdup_printf("%s was killed, since it had not ended %s after its "
                                               "stop signal; --stop-timeout gives it longer",
                                               subject, grace);
    }
    return verdict;
}

JxVerdict jx_verdict_of_error(const GError *error)
{
    JxProcessEnd end = jx_process_end_of_error(error);
    return jx_verdict_of(&end, "", NULL, 0);
}

void jx_verdict_clear(JxVerdict *verdict)
{
    g_free(verdict->reason);
    g_free(verdict->grace_notice);
    g_bytes_unref(verdict->output_file);
    *verdict = (JxVerdict){0};
}
