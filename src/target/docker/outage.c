#include "target/docker/outage.h"

enum {
    POLL_MS = 250,
    LONGEST_OUTAGE_MS = 2 * 60 * 1000,
};

struct JxOutageWait {
    JxDocker *docker;
    JxSandbox *sandbox;
    JxOutageOver over;
    void *data;
    JxEngine *connection;
    JxCall *call;
    JxSource *timer;
    bool has_waited;
};

static void ask_engine(void *data);

static void give_up(void *data)
{
    JxOutageWait *wait = data;
    wait->over(false, wait->data);
}

static void on_engine_asked(const JxReply *reply, void *data)
{
    JxOutageWait *wait = data;
    JxDocker *docker = wait->docker;
    bool is_away = reply->error && reply->error->code != JX_ERROR_EXHAUSTED;
    if (is_away && !docker->outage_began)
        docker->outage_began = jx_now();
    if (is_away && !wait->has_waited)
        jx_sandbox_notice(wait->sandbox,
                          "the engine does not answer; waiting up to two minutes for it");
    wait->has_waited |= is_away;

    if (is_away && jx_now() - docker->outage_began < LONGEST_OUTAGE_MS)
        jx_after(&wait->timer, jx_jittered(POLL_MS), ask_engine, wait);
    else
        wait->over(!is_away && wait->has_waited, wait->data);
}

/* An engine that is shutting down still serves its open connections, so ask on a new connection. */
static void ask_engine(void *data)
{
    JxOutageWait *wait = data;
    jx_engine_free(wait->connection);
    wait->connection = jx_engine_new(NULL);
    if (wait->connection)
        jx_engine_ready(&wait->call, wait->connection, on_engine_asked, wait);
    else
        jx_after(&wait->timer, 0, give_up, wait);
}

JxOutageWait *jx_outage_wait_new(JxDocker *docker, JxSandbox *sandbox, JxOutageOver over,
                                 void *data)
{
    return g_memdup2(&(JxOutageWait){docker, sandbox, over, .data = data}, sizeof(JxOutageWait));
}

void jx_outage_wait_start(JxOutageWait *wait)
{
    wait->has_waited = false;
    ask_engine(wait);
}

void jx_outage_wait_cancel(JxOutageWait *wait)
{
    jx_call_clear(&wait->call);
    jx_source_clear(&wait->timer);
}

void jx_outage_wait_free(JxOutageWait *wait)
{
    jx_outage_wait_cancel(wait);
    jx_engine_free(wait->connection);
    g_free(wait);
}
