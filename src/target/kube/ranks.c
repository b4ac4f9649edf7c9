#include "target/kube/ranks.h"

#include <string.h>

enum {
    LONGEST_LINE = 1024 * 1024,
};

typedef struct Ranks Ranks;

typedef struct {
    Ranks *all;
    JxConnection *connection;
    JxProcess *process;  /* NULL once it has ended */
    GString *unended[2]; /* the start of a line of each stream */
} Rank;

struct Ranks {
    JxProcessEvents events;
    void *data;
    JxStopMessage stop;
    bool is_stopping;
    JxProcessEnd end; /* of the first that failed, or else of rank 0; owns its members */
    unsigned count, running;
    Rank ranks[];
};

#define FOR_EACH_RUNNING(rank, all)                                                     \
    for (Rank *rank = ((Ranks *)(all))->ranks; /* NOLINT(bugprone-macro-parentheses) */ \
         (rank) < ((Ranks *)(all))->ranks + ((Ranks *)(all))->count; (rank)++)          \
        if ((rank)->process)

/* A progress bar's carriage return ends a line too. Output of no length still counts as a sign of
 * life. */
static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Rank *rank = data;
    const Ranks *all = rank->all;
    if (all->count == 1) {
        all->events.output(stream, bytes, length, all->data);
        return;
    }
    GString *line = rank->unended[stream == JX_STDERR];
    g_autoptr(GString) whole = g_string_sized_new(length);
    char label[16];
    int label_length = g_snprintf(label, sizeof label, "[%td] ", rank - all->ranks);
    for (size_t at = 0, end; at < length; at = end) {
        for (end = at; end < length && bytes[end] != '\n' && bytes[end] != '\r';)
            end++;
        bool is_ended = end < length;
        end += is_ended + (end + 1 < length && bytes[end] == '\r' && bytes[end + 1] == '\n');
        g_string_append_len(line, bytes + at, (gssize)(end - at));
        if (!is_ended && line->len < LONGEST_LINE)
            continue;
        g_string_append_len(whole, label, label_length);
        g_string_append_len(whole, line->str, (gssize)line->len);
        g_string_append(whole, is_ended ? "" : "\n");
        g_string_truncate(line, 0);
    }
    all->events.output(stream, whole->str, whole->len, all->data);
}

static void stop(void *data, int signal, gint64 grace_ms)
{
    ((Ranks *)data)->is_stopping = true;
    FOR_EACH_RUNNING(rank, data)
    jx_process_stop(rank->process, signal, grace_ms);
}

static void forget_end(Ranks *all)
{
    g_free((char *)all->end.failure);
    g_bytes_unref(all->end.output_file);
}

static bool is_failure(const JxProcessEnd *end)
{
    return end->code || end->stopped_by;
}

static void keep_end(Ranks *all, const JxProcessEnd *end, ptrdiff_t rank)
{
    forget_end(all);
    all->end = *end;
    all->end.output_file = end->output_file ? g_bytes_ref(end->output_file) : NULL;
    if (all->count == 1 || !is_failure(end) || end->stopped_by)
        all->end.failure = g_strdup(end->failure);
    else if (end->failure)
        all->end.failure = g_strdup_printf("node %td: %s", rank, end->failure);
    else
        all->end.failure = g_strdup_printf(
            "node %td %s with exit code %d", rank,
            end->out_of_memory ? "ran out of memory, and ended" : "failed", end->code);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    Rank *rank = data;
    Ranks *all = rank->all;
    rank->process = NULL;
    for (int i = 0; i < 2; i++) {
        if (rank->unended[i]->len)
            on_output(JX_STDOUT + i, "\n", 1, rank);
        g_string_free(rank->unended[i], TRUE);
    }
    if (!is_failure(&all->end) && (is_failure(end) || rank == all->ranks))
        keep_end(all, end, rank - all->ranks);
    if (is_failure(end) && !all->is_stopping)
        stop(all, (int)all->stop.signal, all->stop.grace_ms);
    if (--all->running)
        return;
    all->events.ended(&all->end, all->data);
    forget_end(all);
    g_free(all);
}

static void pass_signal(void *all, int signal)
{
    FOR_EACH_RUNNING(rank, all)
    jx_process_signal(rank->process, signal);
}

static void set_paused(void *all, bool paused)
{
    FOR_EACH_RUNNING(rank, all)
    jx_process_pause(rank->process, paused);
}

static void resize(void *all, JxWindow window)
{
    FOR_EACH_RUNNING(rank, all)
    jx_process_resize(rank->process, window);
}

static gint64 heard_until(void *all)
{
    gint64 earliest = jx_now();
    FOR_EACH_RUNNING(rank, all)
    {
        gint64 heard = jx_connection_heard_until(rank->connection);
        earliest = MIN(earliest, heard);
    }
    return earliest;
}

JxSandboxProcess jx_ranks_spawn(const JxRanksPlan *plan, const JxSpawn *spawn,
                                const JxProcessEvents *events, void *data)
{
    static const struct JxSandboxProcessOps ops = {stop, pass_signal, set_paused, resize,
                                                   heard_until};
    Ranks *all = g_malloc0(sizeof *all + (plan->count * sizeof(Rank)));
    *all = (Ranks){*events, data, spawn->on_timeout, .count = plan->count, .running = plan->count};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)plan->variables);
    g_strv_builder_addv(builder, (const char **)spawn->env);
    g_auto(GStrv) variables = g_strv_builder_end(builder);
    JxSpawn each = *spawn;
    each.env = (const char *const *)variables;
    each.last = false; /* the results are still to be fetched */
    for (unsigned i = 0; i < plan->count; i++) {
        Rank *rank = &all->ranks[i];
        *rank =
            (Rank){all, plan->connections[i], .unended = {g_string_new(NULL), g_string_new(NULL)}};
        rank->process = jx_process_spawn(rank->connection->session, &each,
                                         &(JxProcessEvents){on_output, on_ended}, rank);
        each.has_input = false;
    }
    return (JxSandboxProcess){&ops, all};
}
