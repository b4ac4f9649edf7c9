#include "sandbox/travel.h"

typedef enum {
    IDLE,
    SENDING,
    RUNNING,
    FETCHING,
} State;

struct JxTravel {
    JxTravelSettings settings;
    char *advice;
    State state;
    bool has_ended;
    char *failure; /* after which the transfer is of no more use */
    JxSource *next;

    /* The present process. The strings in `spawn` and `end` are our copies. */
    JxSpawn spawn;
    JxProcessEvents events;
    void *data;
    JxSandboxProcess process;
    bool is_paused;
    int stop_signal; /* that came before it had started */
    JxProcessEnd end;
    GBytes *output_file;
};

JxTravel *jx_travel_new(const JxTravelSettings *settings)
{
    return g_memdup2(&(JxTravel){*settings, g_strdup(settings->advice)}, sizeof(JxTravel));
}

static void clear_spawn(JxTravel *travel)
{
    g_strfreev((char **)travel->spawn.argv);
    g_strfreev((char **)travel->spawn.env);
    g_free((char *)travel->spawn.folder);
    travel->spawn = (JxSpawn){0};
}

/* The receiver may start the next process. */
static void report_end(void *data)
{
    JxTravel *travel = data;
    JxProcessEnd end = travel->end;
    g_autofree char *own_failure = (char *)end.failure;
    g_autoptr(GBytes) output_file = g_steal_pointer(&travel->output_file);
    travel->end = (JxProcessEnd){0};
    travel->state = IDLE;
    clear_spawn(travel);
    if (travel->failure)
        end = (JxProcessEnd){JX_EXIT_FAILURE, .failure = travel->failure, .final = true,
                             .stopped_by = end.stopped_by};
    travel->events.ended(&end, travel->data);
}

static void on_fetched(const GError *error, void *data)
{
    JxTravel *travel = data;
    if (error) {
        travel->failure = g_strconcat("cannot fetch the results: ", error->message, NULL);
        /* A cancel or a time-out takes the place of the process's own reason. */
        if (travel->end.stopped_by)
            travel->settings.notice(travel->failure, travel->settings.sandbox);
        if (travel->advice)
            travel->settings.notice(travel->advice, travel->settings.sandbox);
    }
    report_end(travel);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    JxTravel *travel = data;
    travel->end = *end;
    travel->end.failure = g_strdup(end->failure);
    travel->output_file = end->output_file ? g_bytes_ref(end->output_file) : NULL;
    travel->state = FETCHING;
    if (travel->has_ended)
        report_end(travel);
    else
        jx_transfer_fetch(travel->settings.transfer, on_fetched, travel);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const JxTravel *travel = data;
    if (travel->events.output)
        travel->events.output(stream, bytes, length, travel->data);
}

static void on_round_ended(void *data)
{
    const JxTravel *travel = data;
    travel->events.round_ended(travel->data);
}

static const struct JxSandboxProcessOps *running_ops(const JxTravel *travel)
{
    static const struct JxSandboxProcessOps none;
    return travel->state == RUNNING ? travel->process.ops : &none;
}

static void stop(void *data, int signal, gint64 grace_ms)
{
    JxTravel *travel = data;
    travel->stop_signal = signal;
    if (running_ops(travel)->stop)
        running_ops(travel)->stop(travel->process.self, signal, grace_ms);
}

static void pass_signal(void *data, int signal)
{
    const JxTravel *travel = data;
    if (running_ops(travel)->signal)
        running_ops(travel)->signal(travel->process.self, signal);
}

static void pause_process(void *data, bool paused)
{
    JxTravel *travel = data;
    travel->is_paused = paused;
    if (running_ops(travel)->pause)
        running_ops(travel)->pause(travel->process.self, paused);
}

static void resize(void *data, JxWindow window)
{
    JxTravel *travel = data;
    travel->spawn.window = window;
    if (running_ops(travel)->resize)
        running_ops(travel)->resize(travel->process.self, window);
}

static void on_sent(const GError *error, void *data)
{
    JxTravel *travel = data;
    if (error)
        travel->failure = g_strconcat("cannot send the workspace: ", error->message, NULL);
    if (error || travel->stop_signal || travel->has_ended) {
        travel->end = (JxProcessEnd){JX_EXIT_SIGNAL + travel->stop_signal, travel->stop_signal,
                                     .stopped_by = error ? 0 : JX_STOPPED_BY_CALLER};
        report_end(travel);
        return;
    }
    JxProcessEvents events = {on_output, on_ended,
                              travel->events.round_ended ? on_round_ended : NULL};
    travel->process =
        travel->settings.spawn(travel->settings.sandbox, &travel->spawn, &events, travel);
    travel->state = RUNNING;
    if (travel->is_paused)
        pause_process(travel, true);
}

JxSandboxProcess jx_travel_spawn(JxTravel *travel, const JxSpawn *spawn,
                                 const JxProcessEvents *events, void *data)
{
    static const struct JxSandboxProcessOps ops = {stop, pass_signal, pause_process, resize};
    travel->spawn = *spawn;
    travel->spawn.argv = (const char *const *)g_strdupv((char **)spawn->argv);
    travel->spawn.env = (const char *const *)g_strdupv((char **)spawn->env);
    travel->spawn.folder = g_strdup(spawn->folder);
    travel->events = *events;
    travel->data = data;
    travel->is_paused = false;
    travel->stop_signal = 0;
    travel->state = SENDING;
    if (travel->failure)
        jx_after(&travel->next, 0, report_end, travel);
    else if (travel->settings.sends_again)
        jx_transfer_send(travel->settings.transfer, on_sent, travel);
    else
        on_sent(NULL, travel);
    return (JxSandboxProcess){&ops, travel};
}

void jx_travel_end(JxTravel *travel)
{
    travel->has_ended = true;
}

bool jx_travel_is_complete(const JxTravel *travel)
{
    return travel->state == IDLE && !travel->failure;
}

void jx_travel_free(JxTravel *travel)
{
    if (!travel)
        return;
    clear_spawn(travel);
    jx_source_clear(&travel->next);
    g_clear_pointer(&travel->output_file, g_bytes_unref);
    g_free((char *)travel->end.failure);
    g_free(travel->advice);
    g_free(travel->failure);
    g_free(travel);
}
