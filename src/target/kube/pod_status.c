#include "target/kube/pod_status.h"

#include "base/text.h"
#include "base/units.h"
#include "docker/engine.h"
#include "docker/pull_fault.h"
#include "session/resumable.h"
#include "session/session.h"
#include "spec/pod_template.h"
#include "target/kube/pod_spec.h"

#include <string.h>

static const char *text_at(const json_t *object, const char *path)
{
    const char *text = jx_json_string(object, path);
    return text ? text : "";
}

static const json_t *find_item(const json_t *pod, const char *path, const char *key,
                               const char *value)
{
    const json_t *items = jx_json_at(pod, path);
    for (size_t i = 0; i < json_array_size(items); i++) {
        if (jx_json_is(json_array_get(items, i), key, value))
            return json_array_get(items, i);
    }
    return NULL;
}

/* "LEAD (REASON): MESSAGE", from an object with a reason and a message. */
static char *quote(const char *lead, const json_t *source)
{
    const char *message = text_at(source, "message");
    g_autofree char *text = g_strdup_printf("%s (%s)%s%s", lead, text_at(source, "reason"),
                                            *message ? ": " : "", message);
    return jx_printable(g_strchomp(text));
}

static JxPodStatus failure(char *reason, bool final)
{
    return (JxPodStatus){
        .stage = JX_POD_ENDED, .reason = reason, .exit_code = JX_EXIT_FAILURE, .final = final};
}

/* Why the cluster or a user ended the pod; NULL if the pod ended by itself. */
static char *outside_cause(const json_t *pod, bool gone)
{
    const json_t *status = json_object_get(pod, "status");
    const json_t *disruption = find_item(pod, "status.conditions", "type", "DisruptionTarget");
    if (jx_json_is(status, "reason", "Evicted"))
        return quote("the pod was evicted", status);
    if (jx_json_is(disruption, "status", "True"))
        return quote("the pod was evicted", disruption);
    if (*text_at(status, "reason"))
        return quote("the cluster failed the pod", status);
    if (gone || jx_json_string(pod, "metadata.deletionTimestamp"))
        return g_strdup("the pod was deleted from outside, or at its Job's deadline");
    return NULL;
}

/* cmd/supervisor/pod.c writes the message. */
static void read_summary(JxPodStatus *status, const json_t *terminated)
{
    const char *text = text_at(terminated, "message"), *line_end = strchr(text, '\n');
    json_auto_t *message = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *told = json_object_get(message, "jobexec");
    status->summary =
        (JxPodSummary){true, jx_json_integer(told, "started"), jx_json_integer(told, "ended"),
                       jx_json_integer(told, "lines")};
    gint64 outputs_size = jx_json_integer(told, "outputs_size");
    status->summary.has_outputs = outputs_size > 0;
    if (outputs_size > 0 && outputs_size <= JX_POD_OUTPUTS_SIZE && line_end &&
        (gint64)strlen(line_end + 1) == (outputs_size + 2) / 3 * 4)
        status->summary.outputs = line_end + 1;
    if (!told)
        status->summary = (JxPodSummary){false, jx_parse_instant(text_at(terminated, "startedAt")),
                                         jx_parse_instant(text_at(terminated, "finishedAt"))};
    if (!status->reason && jx_json_integer(told, "abandoned"))
        status->reason = g_strdup("the pod had not heard from jobexec for too long, and has ended");
    else if (!status->reason && jx_json_integer(told, "timed_out"))
        status->reason = g_strdup("timed out (--timeout)");
}

static JxPodStatus status_of_ended(const json_t *pod, const json_t *terminated, bool gone)
{
    const char *reason = text_at(terminated, "reason");
    const json_t *code = json_object_get(terminated, "exitCode");
    if (g_str_equal(reason, "StartError") || g_str_equal(reason, "ContainerCannotRun")) {
        JxPodStatus status = failure(quote("the job cannot start", terminated), false);
        status.exit_code = jx_engine_start_failure_code(text_at(terminated, "message"));
        status.is_own_end = true;
        return status;
    }
    char *why = outside_cause(pod, gone);
    if (g_str_equal(reason, "ContainerStatusUnknown") || !json_is_integer(code) ||
        json_integer_value(code) < 0 || json_integer_value(code) > 255)
        return failure(why ? why : quote("the job's exit code is unknown", terminated), false);

    JxPodStatus status = {.stage = JX_POD_ENDED,
                          .reason = why,
                          .exit_code = (int)json_integer_value(code),
                          .ran = true,
                          .is_own_end = !why};
    /* An evicted or deleted job has not done its work, even if it exits with 0. */
    if (why && status.exit_code == 0)
        status.exit_code = JX_EXIT_FAILURE;
    if (!why && g_str_equal(reason, "OOMKilled"))
        status.reason = g_strdup("the job ran out of memory (OOMKilled); raise --memory");
    read_summary(&status, terminated);
    return status;
}

static bool pull_may_succeed_later(const json_t *pod, const char *name, const char *message)
{
    const json_t *container = find_item(pod, "spec.containers", "name", name);
    g_autoptr(JxReference) image = jx_reference_parse(text_at(container, "image"), NULL);
    g_autoptr(GError) error = g_error_new_literal(JX_ERROR, JX_ERROR_FAILED, message);
    return image && jx_pull_fault_classify(error, 500, image);
}

static JxPodStatus status_of_waiting(const json_t *pod, const char *name, const json_t *waiting)
{
    static const char *const permanent[] = {"ErrImageNeverPull", "InvalidImageName",
                                            "CreateContainerConfigError", "CreateContainerError",
                                            NULL};
    const char *reason = text_at(waiting, "reason");
    const char *message = text_at(waiting, "message");
    bool pull_failed = g_str_equal(reason, "ErrImagePull");
    if (pull_failed || g_str_equal(reason, "ImagePullBackOff")) {
        /* A node limits its rate of pulls by failing some, which does not count as a failure. */
        bool throttled = strstr(message, "QPS exceeded");
        if (!pull_may_succeed_later(pod, name, message))
            return failure(quote("the node cannot pull the image", waiting), true);
        return (JxPodStatus){.stage = JX_POD_STARTING,
                             .reason = quote("the node cannot pull the image", waiting),
                             .pull_failed = pull_failed && !throttled};
    }
    /* The Job's own Secret is made a moment after the Job, and the node will look again. */
    bool secret_is_late = strstr(message, "secret \"jobexec-") || strstr(message, "secret cache");
    if (g_strv_contains(permanent, reason) && !secret_is_late)
        return failure(quote("the job can never start", waiting), true);
    return (JxPodStatus){.stage = JX_POD_STARTING};
}

/* The scheduler sorts nodes into those where ending other pods could make room, and the rest. */
static JxPodFit parse_fit(const char *message)
{
    static const char *const temporary[] = {"node.kubernetes.io/", "unschedulable", "unbound",
                                            "untolerated taint(s)"};
    /* "preemption: 0/3 nodes are available: 1 REASON, 2 REASON." */
    const char *preemption = strstr(message, "preemption: 0/");
    if (!preemption)
        return JX_FIT_UNKNOWN;
    if (strchr(preemption, ',') || !strstr(preemption, "Preemption is not helpful"))
        return JX_FIT_WHEN_FREE;
    for (size_t i = 0; i < G_N_ELEMENTS(temporary); i++) {
        if (strstr(message, temporary[i]))
            return JX_FIT_UNKNOWN;
    }
    bool too_much = strstr(message, "Insufficient") || strstr(message, "affinity/selector");
    return too_much ? JX_FIT_NOWHERE : JX_FIT_UNKNOWN;
}

static JxPodStatus status_of_unplaced(const json_t *scheduled)
{
    const char *message = text_at(scheduled, "message");
    if (strstr(message, "persistentvolumeclaim \"") && strstr(message, "\" not found"))
        return failure(quote("the job can never start", scheduled), true);
    JxPodStatus status = {.stage = JX_POD_UNPLACED, .fit = parse_fit(message)};
    /* The end of the message is about preemption, and says nothing to the job's owner. */
    const char *end = strstr(message, " preemption:");
    g_autofree char *cause = g_strndup(message, end ? (size_t)(end - message) : strlen(message));
    if (g_str_has_suffix(cause, " no new claims to deallocate,"))
        *strstr(cause, " no new claims to deallocate,") = '\0';
    if (g_str_has_suffix(cause, "."))
        cause[strlen(cause) - 1] = '\0';
    status.reason = *cause ? jx_printable(cause) : NULL;
    return status;
}

JxPodStatus jx_pod_status(const json_t *pod, bool gone)
{
    const json_t *container = find_item(pod, "status.containerStatuses", "name", JX_CONTAINER_NAME);
    const json_t *terminated = jx_json_at(container, "state.terminated");
    if (terminated)
        return status_of_ended(pod, terminated, gone);
    if (gone || jx_json_is(pod, "status.phase", "Failed")) {
        char *why = outside_cause(pod, gone);
        return failure(why ? why : g_strdup("the pod failed before the job started"), false);
    }
    if (jx_json_at(container, "state.running"))
        return (JxPodStatus){.stage = JX_POD_RUNNING, .reason = outside_cause(pod, false)};
    if (container || *text_at(pod, "spec.nodeName"))
        return status_of_waiting(pod, JX_CONTAINER_NAME, jx_json_at(container, "state.waiting"));
    return status_of_unplaced(find_item(pod, "status.conditions", "type", "PodScheduled"));
}

JxPodStatus jx_services_status(const json_t *pod)
{
    const json_t *containers = jx_json_at(pod, "spec.containers");
    JxPodStatus all = {.stage = JX_POD_RUNNING};
    for (size_t i = 0; i < json_array_size(containers) && all.stage != JX_POD_ENDED; i++) {
        const char *name = text_at(json_array_get(containers, i), "name");
        const json_t *container = find_item(pod, "status.containerStatuses", "name", name);
        const json_t *terminated = jx_json_at(container, "state.terminated");
        if (!g_str_has_prefix(name, JX_SERVICE_PREFIX) || jx_json_true(container, "ready"))
            continue;
        g_autofree char *lead = g_strdup_printf(
            "service %s failed its health check or ended, with exit code %" G_GINT64_FORMAT,
            name + strlen(JX_SERVICE_PREFIX), jx_json_integer(terminated, "exitCode"));
        jx_pod_status_clear(&all);
        all = terminated ? failure(quote(lead, terminated), true)
                         : status_of_waiting(pod, name, jx_json_at(container, "state.waiting"));
    }
    return all;
}

bool jx_pod_runs_others(const json_t *pod)
{
    const json_t *containers = jx_json_at(pod, "status.containerStatuses");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        if (!jx_json_is(container, "name", JX_CONTAINER_NAME) &&
            !jx_json_at(container, "state.terminated"))
            return true;
    }
    return false;
}

unsigned jx_pod_rank(const json_t *pod)
{
    const char *text = json_string_value(
        json_object_get(jx_json_at(pod, "metadata.annotations"), JX_RANK_ANNOTATION));
    return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

void jx_pod_status_clear(JxPodStatus *status)
{
    g_free(status->reason);
}
