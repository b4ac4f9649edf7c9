/* `jobexec devices`: the cards, their holders and the queue, as a table or as JSON. */
#include "command.h"

#include "base/columns.h"
#include "base/files.h"
#include "base/text.h"
#include "cards/usage.h"
#include "session/session.h"
#include "target/docker/card_holders.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *text_or_null(const char *text)
{
    return text ? jx_json_text(text) : json_null();
}

static json_t *number_or_null(int number)
{
    return number < 0 ? json_null() : json_integer(number);
}

static json_t *holder_json(const JxHolder *holder)
{
    static const char *const kinds[] = {
        [JX_HOLDER_JOB] = "job",
        [JX_HOLDER_CONTAINER] = "container",
        [JX_HOLDER_PROCESS] = "process",
    };
    g_autofree char *user = jx_holder_user(holder);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(holder->since_us / G_USEC_PER_SEC);
    g_autofree char *since = holder->since_us && time ? g_date_time_format_iso8601(time) : NULL;
    return json_pack("{ss ss ss? so ss? ss?}", "kind", kinds[holder->kind], "name", holder->title,
                     "user", user, "pid", number_or_null(holder->pid ? holder->pid : -1),
                     "container", holder->container, "since", since);
}

static json_t *card_json(const JxCardUsage *usage, const JxCard *card)
{
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    json_t *list = json_array();
    for (guint i = 0; i < holders->len; i++)
        json_array_append_new(list, holder_json(holders->pdata[i]));
    const char *vendor = usage->cards->vendor->name;
    return json_pack("{so ss si so so so so so ss ss? so}", "name",
                     json_sprintf("%s:%d", vendor, card->index), "vendor", vendor, "index",
                     card->index, "module", number_or_null(card->module), "numa_node",
                     number_or_null(card->numa_node), "node", text_or_null(card->node), "model",
                     text_or_null(card->model), "uuid", text_or_null(card->uuid), "state",
                     jx_card_usage_state(usage, card), "status", card->status, "holders", list);
}

static char *as_json(const GPtrArray *all)
{
    json_auto_t *root = json_pack("{s[] s[]}", "cards", "queue");
    for (guint i = 0; i < all->len; i++) {
        const JxCardUsage *usage = all->pdata[i];
        for (unsigned card = 0; card < usage->cards->count; card++)
            jx_json_append(root, "cards", card_json(usage, &usage->cards->card[card]));
        for (guint place = 0; place < usage->waiters->len; place++) {
            const JxHolder *waiter = usage->waiters->pdata[place];
            g_autofree char *wanted = jx_selection_encode(&waiter->selection);
            json_t *entry = holder_json(waiter);
            jx_json_set(entry, "wants", jx_json_text(wanted));
            jx_json_set(entry, "suspended", json_boolean(waiter->suspended));
            jx_json_append(root, "queue", entry);
        }
    }
    g_autofree char *text = jx_json_dump(root, JSON_INDENT(2));
    return g_strconcat(text, "\n", NULL);
}

static void add_number(GString *rows, int number)
{
    if (number < 0)
        g_string_append(rows, "\t-");
    else
        g_string_append_printf(rows, "\t%d", number);
}

/* Ends the row. */
static void add_holder(GString *rows, const JxHolder *holder)
{
    g_autofree char *age = jx_holder_age(holder);
    g_autofree char *who = jx_holder_describe(holder);
    g_string_append_printf(rows, "\t%s%s\t%s\n", age ? age : "-", age ? " ago" : "", who);
}

/* A row for each holder: jobs that name their cards in Docker's own words can share one. */
static void add_card(GString *rows, const JxCardUsage *usage, const JxCard *card)
{
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    g_autofree char *model = jx_printable(card->model && *card->model ? card->model : "-");
    for (guint i = 0; i < MAX(holders->len, 1); i++) {
        g_string_append_printf(rows, "%s:%d\t%s", usage->cards->vendor->name, card->index, model);
        add_number(rows, card->module);
        add_number(rows, card->numa_node);
        g_string_append_printf(rows, "\t%s", jx_card_usage_state(usage, card));
        if (card->health == JX_CARD_BROKEN)
            g_string_append_printf(rows, " (%s)", card->status);
        if (holders->len)
            add_holder(rows, holders->pdata[i]);
        else
            g_string_append(rows, "\t-\t-\n");
    }
}

static char *as_table(const GPtrArray *all)
{
    if (!all->len)
        return g_strdup("No accelerator cards were found on this machine.\n");
    g_autoptr(GString) cards = g_string_new("CARD\tMODEL\tMODULE\tNUMA\tSTATE\tSINCE\tHOLDER\n");
    g_autoptr(GString) queue = g_string_new(NULL);
    for (guint i = 0; i < all->len; i++) {
        const JxCardUsage *usage = all->pdata[i];
        for (unsigned card = 0; card < usage->cards->count; card++)
            add_card(cards, usage, &usage->cards->card[card]);
        for (guint place = 0; place < usage->waiters->len; place++) {
            const JxHolder *waiter = usage->waiters->pdata[place];
            g_autofree char *wanted = jx_selection_describe(&waiter->selection);
            g_string_append_printf(queue, "%u\t%s%s", place + 1, wanted,
                                   waiter->suspended ? " (suspended)" : "");
            add_holder(queue, waiter);
        }
    }
    if (queue->len)
        g_string_prepend(queue, "QUEUE\tWAITS FOR\tSINCE\tJOB\n");
    g_autoptr(GString) first = jx_align_columns(cards->str);
    g_autoptr(GString) second = jx_align_columns(queue->str);
    return g_strconcat(first->str, second->len ? "\n" : "", second->str, NULL);
}

static int run(const JxArguments *arguments, GError **error)
{
    if (arguments->operands[0]) {
        jx_fail(error, JX_ERROR_INVALID, "devices takes no arguments");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(GError) engine_error = NULL;
    g_autoptr(JxEngine) engine = jx_engine_new(&engine_error);
    g_autoptr(JxContainerSource) containers = engine ? jx_card_holders_new(engine) : NULL;
    g_autoptr(GPtrArray) all = jx_card_usage_read(containers, &engine_error, error);
    if (!all)
        return JX_EXIT_FAILURE;
    if (engine_error && all->len)
        g_printerr("jobexec: containers that hold cards without a lease are not shown: %s\n",
                   engine_error->message);
    g_autofree char *text = jx_arguments_switch(arguments, "json") ? as_json(all) : as_table(all);
    return jx_write_all(STDOUT_FILENO, text, strlen(text), "stdout", error) ? 0 : EXIT_FAILURE;
}

const JxCommand jx_command_devices = {
    .name = "devices",
    .summary = "Show the accelerator cards, and who holds each",
    .usage = "devices [--json]",
    .description = "Lists this machine's cards with their state and holder, and then the jobs that "
                   "wait for cards, in the order of the queue.",
    .example = "jobexec devices --json | jq -r '.cards[] | select(.state == \"free\").name'",
    .flags =
        (const JxFlag[]){
            {"json", 0, NULL, "Print JSON"},
            {0},
        },
    .run = run,
};
