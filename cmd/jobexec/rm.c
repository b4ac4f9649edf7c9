/* `jobexec rm`: removes containers, and waits until their cards and files are given back. */
#include "command.h"

#include "base/loop.h"
#include "base/text.h"
#include "docker/api.h"
#include "record/history.h"
#include "target/docker/keeper_socket.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    AT_ONCE = 16
};

typedef struct Removals Removals;

typedef struct {
    Removals *all;
    const char *name;
    char *id; /* once it is known */
    bool answered;
    GError *error;
} Removal;

struct Removals {
    JxEngine *engine;
    bool force, volumes, done;
    Removal *each;
    size_t count, started, reported;
    int code;
};

/* In the order of the command line, whichever ends first. */
static void report(Removals *all)
{
    for (; all->reported < all->count && all->each[all->reported].answered; all->reported++) {
        const Removal *removal = &all->each[all->reported];
        g_autoptr(GError) error = removal->error;
        if (!error) {
            printf("%s\n", removal->name);
        } else if (!all->force || error->code != JX_ERROR_NOT_FOUND) {
            if (!g_str_has_prefix(error->message, "cannot remove "))
                g_prefix_error(&error, "cannot remove %s: ", removal->name);
            fprintf(stderr, "jobexec: %s\n", error->message);
            all->code = EXIT_FAILURE;
        }
    }
    all->done = all->reported == all->count;
}

static void start_next(Removals *all);

static void on_removed(const JxReply *reply, void *data)
{
    Removal *removal = data;
    removal->answered = true;
    removal->error = reply->error ? g_error_copy(reply->error) : NULL;
    if (reply->error)
        g_clear_pointer(&removal->id, g_free);
    report(removal->all);
    start_next(removal->all);
}

static void send_removal(const JxReply *unused, void *data)
{
    Removal *removal = data;
    const Removals *all = removal->all;
    jx_api_remove_container(NULL, all->engine, removal->name, all->force, all->volumes, on_removed,
                            removal);
}

static void on_inspected(const JxReply *reply, void *data)
{
    Removal *removal = data;
    const Removals *all = removal->all;
    removal->id = g_strdup(jx_json_string(reply->json, "Id"));
    if (!all->force || !jx_engine_is_podman(all->engine)) {
        send_removal(NULL, removal);
        return;
    }
    /* Podman's own force waits out the container's grace period. */
    jx_api_kill(NULL, all->engine, removal->name, SIGKILL, send_removal, removal);
}

static void start_next(Removals *all)
{
    if (all->started == all->count)
        return;
    Removal *removal = &all->each[all->started++];
    jx_api_inspect_container(NULL, all->engine, removal->name, on_inspected, removal);
}

static void on_ready(const JxReply *reply, void *data)
{
    Removals *all = data;
    if (reply->error) {
        fprintf(stderr, "jobexec: %s\n", reply->error->message);
        all->code = EXIT_FAILURE;
        all->done = true;
        return;
    }
    for (int i = 0; i < AT_ONCE; i++)
        start_next(all);
}

/* With -f the engine's "no such container" is a success, which would hide that the job runs on. */
static bool check_names(char **names, GError **error)
{
    g_autoptr(JxHistory) history = jx_history_new();
    for (; *names; names++) {
        g_autofree char *shown = jx_printable(*names);
        if (jx_history_find(history, *names, NULL))
            return jx_fail(error, JX_ERROR_INVALID,
                           "%s is a job, not a container; stop it with `jobexec cancel %s`", shown,
                           shown);
        if (strchr(jx_engine_container_name(*names), '/'))
            return jx_fail(error, JX_ERROR_INVALID,
                           "there is no container '%s'; `jobexec cancel ID/JOB` stops a job of a "
                           "batch or a workflow, and `jobexec jobs` lists the ids",
                           shown);
    }
    return true;
}

static int run(const JxArguments *arguments, GError **error)
{
    size_t count = g_strv_length(arguments->operands);
    if (!count || g_strv_contains((const char *const *)arguments->operands, "")) {
        jx_fail(error, JX_ERROR_INVALID, "rm needs the names or ids of containers, none empty");
        return EXIT_FAILURE;
    }
    g_autoptr(JxEngine) engine =
        check_names(arguments->operands, error) ? jx_engine_new(error) : NULL;
    if (!engine)
        return EXIT_FAILURE;

    g_autofree Removal *each = g_new0(Removal, count);
    Removals all = {.engine = engine,
                    .force = jx_arguments_switch(arguments, "force"),
                    .volumes = jx_arguments_switch(arguments, "volumes"),
                    .each = each,
                    .count = count};
    for (size_t i = 0; i < count; i++)
        each[i] = (Removal){.all = &all, .name = jx_engine_container_name(arguments->operands[i])};
    jx_engine_ready(NULL, engine, on_ready, &all);
    jx_loop_run_until(&all.done);
    /* The next line of a script may need the cards, or delete the files that the job made. */
    for (size_t i = 0; i < count; i++) {
        if (each[i].id)
            jx_await_keeper(each[i].id);
        g_free(each[i].id);
    }
    return all.code;
}

const JxCommand jx_command_rm = {
    .name = "rm",
    .summary = "Remove containers",
    .usage = "rm [OPTIONS] CONTAINER...",
    .description = "Removes containers that were started with -d or kept, and prints their names. "
                   "With -f, one that is gone already is no error. For a job, use cancel.",
    .example = "jobexec rm -f db",
    .flags =
        (const JxFlag[]){
            {"force", 'f', NULL, "Kill one that is running"},
            {"volumes", 'v', NULL, "Also remove its anonymous volumes"},
            {0},
        },
    .run = run,
};
