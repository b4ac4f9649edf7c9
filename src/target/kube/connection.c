#include "target/kube/connection.h"

#include "base/text.h"
#include "base/units.h"
#include "spec/pod_template.h"

enum {
    /* A node tells that a container runs up to a second late, so we try before it has told. */
    FIRST_TRY_MS = 300,
    SHORTEST_DELAY_MS = 25,
    LONGEST_DELAY_MS = 2000,
    LONGEST_EARLY_DELAY_MS = 30 * 1000,
    MOST_REFUSALS = 10,
    LONGEST_BEAT_MS = 10 * 1000, /* load balancers cut a connection that is idle for a minute */
    STALLED_BEATS = 3,
    FRESH_MS = 200,
};

static bool is_over(const JxConnection *self)
{
    return self->state > JX_CONNECTION_WORKS;
}

static void flush(void *data)
{
    JxConnection *self = data;
    char packet[JX_PACKET_SIZE];
    for (size_t size;
         self->exec && self->is_joined && (size = jx_resumable_next(&self->stream, packet));)
        jx_pod_exec_write(self->exec, packet, size);
}

/* The messages of one turn of the loop travel together. */
static void flush_soon(JxConnection *self)
{
    if (!self->flush)
        jx_after(&self->flush, 0, flush, self);
}

static void ask_for_answer(JxConnection *self)
{
    self->stream.owes_packet = true;
    flush_soon(self);
}

static void end(JxConnection *self, JxConnectionState state, const char *reason)
{
    self->state = state;
    g_clear_pointer(&self->exec, jx_pod_exec_free);
    jx_session_break(self->session, reason);
    self->changed(self->data);
}

static void connect_to_pod(void *data);

static void on_exec_ended(const GError *error, void *data)
{
    JxConnection *self = data;
    g_clear_pointer(&self->exec, jx_pod_exec_free);
    if (is_over(self))
        return;
    g_free(self->problem);
    self->problem = g_strdup(error->message);
    if (self->state == JX_CONNECTION_NEW && self->pod_runs && !jx_error_is_unanswered(error) &&
        ++self->refusals == MOST_REFUSALS) {
        end(self, JX_CONNECTION_IMPOSSIBLE, error->message);
        return;
    }
    jx_after(&self->retry, self->delay_ms, connect_to_pod, self);
    self->delay_ms = self->pod_runs ? MIN(self->delay_ms * 2, LONGEST_DELAY_MS)
                                    : MIN(self->delay_ms * 10 / 9, LONGEST_EARLY_DELAY_MS);
}

static void on_output(const char *bytes, size_t length, void *data)
{
    JxConnection *self = data;
    if (is_over(self))
        return;
    g_autofree char *fresh = g_memdup2(bytes, length);
    ptrdiff_t count = jx_resumable_take(&self->stream, fresh, length);
    if (count < 0 || self->stream.other_flags) {
        end(self, count < 0 ? JX_CONNECTION_ENDED : JX_CONNECTION_REFUSED,
            count < 0 ? "the pod sent what its supervisor never would"
                      : "its pod had not heard from jobexec for too long, and has ended it");
        return;
    }
    self->heard_at = jx_now();
    self->silent_beats = 0;
    self->delay_ms = SHORTEST_DELAY_MS;
    if (self->state == JX_CONNECTION_NEW) {
        self->state = JX_CONNECTION_WORKS;
        jx_connection_pod_runs(self);
        self->changed(self->data);
    }
    if (!self->is_joined || self->stream.received - self->stream.told >= JX_PACKET_SIZE)
        flush_soon(self);
    self->is_joined = true;
    jx_session_receive(self->session, fresh, count);
}

static void connect_to_pod(void *data)
{
    JxConnection *self = data;
    const char *argv[] = {JX_POD_PROGRAM_FOLDER "/" JX_SUPERVISOR_NAME,
                          self->collects ? JX_MODE_COLLECT : JX_MODE_JOIN, self->stream_id, NULL};
    jx_source_clear(&self->retry);
    jx_pod_exec_free(self->exec);
    self->is_joined = false;
    self->exec = jx_pod_exec_start(self->namespace, self->pod, JX_CONTAINER_NAME, argv,
                                   &(JxPodExecEvents){on_output, on_exec_ended}, self);
    jx_resumable_restart(&self->stream);
}

/* Beats are counted, not time, so that our own suspension is not taken for the pod's silence. */
static void beat(void *data)
{
    JxConnection *self = data;
    gint64 period = MIN(self->silence_ms / JX_SILENT_BEATS, LONGEST_BEAT_MS);
    if (self->silent_beats++ * period >= self->silence_ms) {
        g_autofree char *time = jx_format_duration(self->silence_ms);
        g_autofree char *reason = g_strconcat("its pod was out of reach for ", time,
                                              self->problem ? ": " : NULL, self->problem, NULL);
        end(self, JX_CONNECTION_ENDED, reason);
        return;
    }
    jx_after(&self->beat, period, beat, self);
    if (self->silent_beats % STALLED_BEATS == 0)
        connect_to_pod(self);
    else
        ask_for_answer(self);
}

void jx_connection_pod_runs(JxConnection *self)
{
    if (self->pod_runs || is_over(self))
        return;
    self->pod_runs = true;
    self->delay_ms = SHORTEST_DELAY_MS;
    jx_after(&self->beat, 0, beat, self);
    if (!self->exec)
        connect_to_pod(self);
}

gint64 jx_connection_heard_until(JxConnection *self)
{
    if (self->asked_at <= self->heard_at && jx_now() - self->heard_at > FRESH_MS) {
        self->asked_at = jx_now();
        ask_for_answer(self);
    }
    return self->heard_at;
}

static void send_bytes(const void *bytes, size_t length, const int *fds, size_t fd_count,
                       void *data)
{
    JxConnection *self = data;
    jx_resumable_queue(&self->stream, bytes, length);
    flush_soon(self);
}

/* The pod ends when it is told, and otherwise only after a long silence. */
static void hang_up(void *data)
{
    JxConnection *self = data;
    jx_source_clear(&self->retry);
    jx_source_clear(&self->beat);
    self->state = is_over(self) ? self->state : JX_CONNECTION_ENDED;
    self->stream.flags = JX_PACKET_LAST;
    self->stream.owes_packet = true;
    flush(self);
}

JxConnection *jx_connection_new(const JxNamespace *namespace, const char *pod, bool collects,
                                gint64 silence_ms, unsigned pod_count, JxCallback changed,
                                void *data)
{
    JxConnection *self = g_new(JxConnection, 1);
    *self = (JxConnection){
        .session = jx_session_new(&(JxCarrier){send_bytes, hang_up, .data = self}),
        .namespace = namespace,
        .pod = g_strdup(pod),
        .stream_id = jx_random_hex(16),
        .collects = collects,
        .changed = changed,
        .data = data,
        .silence_ms = silence_ms,
        .delay_ms = MIN((gint64)pod_count * SHORTEST_DELAY_MS, LONGEST_DELAY_MS),
    };
    jx_after(&self->retry, FIRST_TRY_MS, connect_to_pod, self);
    return self;
}

void jx_connection_free(JxConnection *self)
{
    if (!self)
        return;
    jx_session_free(self->session);
    jx_pod_exec_free(self->exec);
    jx_source_clear(&self->flush);
    jx_resumable_clear(&self->stream);
    g_free(self->problem);
    g_free(self->pod);
    g_free(self->stream_id);
    g_free(self);
}
