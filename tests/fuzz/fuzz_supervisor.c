/* What a hostile container could send in the supervisor's place. */
#include "session/process.h"

#include <stdlib.h>

typedef struct {
    JxSession *session;
    JxProcess *processes[3];
    int ended;
    uint8_t choices;
} Client;

static void discard(const void *bytes, size_t length, const int *fds, size_t count, void *data)
{
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    Client *client = data;
    if (!client->session || (stream != JX_STDOUT && stream != JX_STDERR))
        abort();
    if (length && bytes[length - 1] == '!')
        jx_session_free(g_steal_pointer(&client->session));
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    Client *client = data;
    if (!client->session || end->code < 0 || end->code > 255 || (end->failure && !end->code))
        abort();
    client->ended++;
    if (client->choices & 0x80)
        jx_session_free(g_steal_pointer(&client->session));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!size)
        return 0;
    Client client = {jx_session_new(&(JxCarrier){.send = discard}), .choices = bytes[0]};
    jx_session_set_up(client.session, (JxSetupMessage){0}, NULL, NULL, NULL);
    JxSpawn spawn = {.argv = (const char *[]){"program", NULL}};
    for (size_t i = 0; i < G_N_ELEMENTS(client.processes); i++)
        client.processes[i] = jx_process_spawn(client.session, &spawn,
                                               &(JxProcessEvents){on_output, on_ended}, &client);
    jx_process_pause(client.processes[0], client.choices & 0x40);

    size_t step = (client.choices & 0x3F) + 1;
    for (size_t at = 1; at < size && client.session; at += step)
        jx_session_receive(client.session, (const char *)bytes + at, MIN(step, size - at));
    if (client.session) {
        jx_session_getenv(client.session, "PATH");
        jx_session_break(client.session, "the input ended");
    }
    while (g_main_context_iteration(NULL, FALSE))
        ;
    /* Each process ends exactly once. */
    if (client.session && client.ended != G_N_ELEMENTS(client.processes))
        abort();
    jx_session_free(client.session);
    return 0;
}
