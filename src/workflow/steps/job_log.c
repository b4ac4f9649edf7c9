#include "workflow/steps/job_log.h"

struct JxJobLog {
    JxMasker *masker;
    JxMaskStream *stream;
    bool line_open;
    const JxObserver *observer;
    void *data;
};

static void deliver(const char *bytes, size_t length, void *data)
{
    const JxJobLog *log = data;
    log->observer->output(JX_STDOUT, bytes, length, log->data);
}

JxJobLog *jx_job_log_new(JxMasker *masker, const JxObserver *observer, void *data)
{
    JxJobLog *log = g_new(JxJobLog, 1);
    *log = (JxJobLog){.masker = masker, .observer = observer, .data = data};
    log->stream = jx_mask_stream_new(masker, deliver, log);
    return log;
}

void jx_job_log_free(JxJobLog *log)
{
    jx_mask_stream_free(log->stream);
    g_free(log);
}

void jx_job_log_write(JxJobLog *log, const char *bytes, size_t length)
{
    if (!length)
        return;
    jx_mask_stream_write(log->stream, bytes, length);
    log->line_open = bytes[length - 1] != '\n';
}

void jx_job_log_flush(JxJobLog *log)
{
    if (log->line_open)
        jx_job_log_write(log, "\n", 1);
    jx_mask_stream_flush(log->stream);
}

void jx_job_log_line(JxJobLog *log, const char *format, ...)
{
    g_autoptr(GString) line = g_string_new(log->line_open ? "\n" : "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(line, format, arguments);
    va_end(arguments);
    g_string_append_c(line, '\n');
    jx_job_log_write(log, line->str, line->len);
}

void jx_job_log_notice(JxJobLog *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *masked = jx_masker_apply(log->masker, text);
    jx_job_log_flush(log);
    log->observer->notice(masked, log->data);
}

void jx_job_log_annotate(JxJobLog *log, const JxAnnotation *annotation)
{
    g_autoptr(GString) prefix = g_string_new(NULL);
    const char *position[] = {annotation->file, annotation->line, annotation->column};
    for (size_t i = 0; i < G_N_ELEMENTS(position) && position[i]; i++)
        g_string_append_printf(prefix, "%s:", position[i]);
    if (prefix->len)
        g_string_append_c(prefix, ' ');
    if (annotation->title)
        g_string_append_printf(prefix, "%s: ", annotation->title);
    jx_job_log_line(log, "%s: %s%s", annotation->severity, prefix->str, annotation->message);
}
