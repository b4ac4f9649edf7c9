/* `jobexec ps`: lists the engine's containers. */
#include "command.h"

#include "base/files.h"
#include "base/loop.h"
#include "docker/api.h"
#include "docker/listing.h"
#include "session/protocol.h"
#include "session/session.h"
#include "target/docker/labels.h"
#include "target/docker/purge.h"

#include <stdlib.h>
#include <unistd.h>

static bool read_filters(const JxArguments *arguments, json_t *filters, GError **error)
{
    g_autofree const char **given = jx_arguments_values(arguments, "filter");
    for (const char **filter = given; *filter; filter++) {
        g_auto(GStrv) pair = g_strsplit(*filter, "=", 2);
        if (!pair[0] || !pair[1] || !g_utf8_validate(*filter, -1, NULL))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--filter: expected NAME=VALUE, such as name=db or status=exited");
        g_autofree char *name = g_ascii_strdown(g_strstrip(pair[0]), -1);
        if (!json_object_get(filters, name))
            json_object_set_new(filters, name, json_array());
        json_array_append_new(json_object_get(filters, name), json_string(g_strstrip(pair[1])));
    }
    return true;
}

/* *count is above 0 if only that many of the newest containers are wanted. */
static bool read_count(const JxArguments *arguments, gint64 *count, GError **error)
{
    const char *last = jx_arguments_value(arguments, "last");
    if (last && !g_ascii_string_to_signed(last, 10, -1, G_MAXINT, count, NULL))
        return jx_fail(error, JX_ERROR_INVALID, "--last: expected a number of containers");
    if (jx_arguments_switch(arguments, "latest"))
        *count = 1;
    return true;
}

static JxListing *choose_listing(const JxArguments *arguments, GError **error)
{
    const char *format = jx_arguments_value(arguments, "format");
    if (jx_arguments_switch(arguments, "quiet"))
        format = "{{.ID}}";
    JxListing *listing = jx_listing_new(format && *format ? format : "table",
                                        !jx_arguments_switch(arguments, "no-trunc"), error);
    g_prefix_error(error, "--format: ");
    return listing;
}

/* What a killed jobexec left behind is removed first, and so is not listed. */
static json_t *list(JxEngine *engine, bool all, int count, const json_t *filters, GError **error)
{
    jx_purge_and_wait(engine, NULL);
    JxAwaited call = {0};
    if (count > 0)
        jx_api_list_newest_containers(NULL, engine, count, filters, jx_keep_reply, &call);
    else
        jx_api_list_containers(NULL, engine, all, filters, jx_keep_reply, &call);
    return jx_await(&call, error);
}

/* A supervised container's command is the supervisor, its mode, and then the job's own command. */
static void show_own_command(json_t *container)
{
    const char *command = jx_json_string(container, "Command");
    if (!command || !jx_container_is_ours(container) ||
        g_strcmp0(jx_container_label(container, JX_LABEL_KIND), JX_KIND_SUPERVISED) != 0)
        return;
    /* Podman leaves the entrypoint out by itself. */
    if (!g_str_has_prefix(command, JX_SUPERVISOR_FOLDER "/"))
        return;
    g_auto(GStrv) words = g_strsplit(command, " ", 3);
    json_object_set_new(container, "Command", json_string(words[1] && words[2] ? words[2] : ""));
}

static int run(const JxArguments *arguments, GError **error)
{
    if (arguments->operands[0]) {
        jx_fail(error, JX_ERROR_INVALID, "ps takes no names; use --filter name=NAME");
        return JX_EXIT_FAILURE;
    }
    gint64 count = 0;
    json_auto_t *filters = json_object();
    g_autoptr(JxListing) listing = choose_listing(arguments, error);
    if (!listing || !read_count(arguments, &count, error) ||
        !read_filters(arguments, filters, error))
        return JX_EXIT_FAILURE;

    g_autoptr(JxEngine) engine = jx_engine_new(error);
    bool all = jx_arguments_switch(arguments, "all");
    json_auto_t *containers = engine ? list(engine, all, (int)count, filters, error) : NULL;
    if (!containers)
        return EXIT_FAILURE;
    for (size_t i = 0; i < json_array_size(containers); i++)
        show_own_command(json_array_get(containers, i));
    g_autoptr(GString) text = jx_listing_render(listing, containers);
    return jx_write_all(STDOUT_FILENO, text->str, text->len, "stdout", error) ? 0 : EXIT_FAILURE;
}

const JxCommand jx_command_ps = {
    .name = "ps",
    .summary = "List containers",
    .usage = "ps [OPTIONS]",
    .description = "Lists the engine's running containers, as docker ps does.",
    .example = "jobexec ps -a --filter label=ci --format '{{.Names}} {{.Status}}'",
    .flags =
        (const JxFlag[]){
            {"all", 'a', NULL, "Also those that are not running"},
            {"quiet", 'q', NULL, "Only their ids"},
            {"filter", 'f', "NAME=VALUE", "Such as name=db, label=ci or status=exited"},
            {"format", 0, "TEMPLATE", "json, or text with fields such as {{.Names}}"},
            {"no-trunc", 0, NULL, "Whole ids and commands"},
            {"last", 'n', "N", "The N newest, in any state"},
            {"latest", 'l', NULL, "The newest, in any state"},
            {0},
        },
    .run = run,
};
