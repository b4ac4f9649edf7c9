#include "workflow/steps/log.h"

struct JxLog {
    JxMasker *masker;
    JxMaskStream *stream;
    bool line_open;
    JxObserver observer;
    void *data;
    void (*phase_watcher)(JxPhase phase, void *data);
    void *watcher_data;
};

static void deliver(const char *bytes, size_t length, void *data)
{
    const JxLog *log = data;
    log->observer.output(JX_STDOUT, bytes, length, log->data);
}

JxLog *jx_log_new(JxMasker *masker, const JxObserver *observer, void *data)
{
    JxLog *log = g_new(JxLog, 1);
    *log = (JxLog){.masker = masker, .observer = jx_observer_complete(observer), .data = data};
    log->stream = jx_mask_stream_new(masker, deliver, log);
    return log;
}

void jx_log_free(JxLog *log)
{
    jx_mask_stream_free(log->stream);
    g_free(log);
}

void jx_log_write(JxLog *log, const char *bytes, size_t length)
{
    if (!length)
        return;
    jx_mask_stream_write(log->stream, bytes, length);
    log->line_open = bytes[length - 1] != '\n';
}

void jx_log_flush(JxLog *log)
{
    if (log->line_open)
        jx_log_write(log, "\n", 1);
    jx_mask_stream_flush(log->stream);
}

void jx_log_line(JxLog *log, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(log->line_open ? "\n" : "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(line, format, arguments);
    va_end(arguments);
    g_string_append_c(line, '\n');
    jx_log_write(log, line->str, line->len);
}

void jx_log_notice(JxLog *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *masked = jx_masker_apply(log->masker, text);
    jx_log_flush(log);
    log->observer.notice(masked, log->data);
}

void jx_log_watch_phases(JxLog *log, void (*watcher)(JxPhase phase, void *data), void *data)
{
    log->phase_watcher = watcher;
    log->watcher_data = data;
}

void jx_log_phase(JxLog *log, JxPhase phase)
{
    if (log->phase_watcher)
        log->phase_watcher(phase, log->watcher_data);
    log->observer.phase(phase, log->data);
}

void jx_log_devices(JxLog *log, const char *const *names)
{
    log->observer.devices(names, log->data);
}

void jx_log_image(JxLog *log, const char *id)
{
    log->observer.image(id, log->data);
}

void jx_log_pull(JxLog *log, const struct JxPullProgress *progress)
{
    log->observer.pull(progress, log->data);
}
