/* `jobexec devices`: shows the cards, their holders and the queue; drains and resumes cards. */
#include "devices.h"
#include "command.h"

#include "base/columns.h"
#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "cards/drain.h"
#include "cards/lease_history.h"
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
    g_autofree char *user = jx_holder_user(holder);
    return json_pack(
        "{ss ss ss? so ss? so ss? ss?}", "kind", jx_holder_kind(holder), "name", holder->title,
        "user", user, "pid",
        number_or_null(holder->pid && !jx_holder_is_detached(holder) ? holder->pid : -1),
        "container", holder->container, "since", jx_devices_instant(holder->since_us), "command",
        holder->command, "pipeline", holder->pipeline);
}

static json_t *drain_json(const JxCards *cards, const JxCard *card)
{
    JxDrain drain;
    g_autofree char *place = jx_card_place(cards, card);
    if (!jx_drain_read(place, &drain))
        return json_null();
    g_autofree char *reason = drain.reason;
    return json_pack("{ss so}", "reason", reason, "since", jx_devices_instant(drain.since_us));
}

static json_t *card_json(const JxCardUsage *usage, const JxCard *card)
{
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    json_t *list = json_array();
    for (guint i = 0; i < holders->len; i++)
        json_array_append_new(list, holder_json(holders->pdata[i]));
    const char *vendor = usage->cards->vendor->name;
    return json_pack("{so ss si so so so so so so ss ss? so so}", "name",
                     json_sprintf("%s:%d", vendor, card->index), "vendor", vendor, "index",
                     card->index, "module", number_or_null(card->module), "numa_node",
                     number_or_null(card->numa_node), "node", text_or_null(card->node), "model",
                     text_or_null(card->model), "uuid", text_or_null(card->uuid), "address",
                     text_or_null(card->address), "state", jx_card_usage_state(usage, card),
                     "status", card->status, "drained", drain_json(usage->cards, card), "holders",
                     list);
}

static json_t *usage_json(const GPtrArray *all)
{
    json_t *root = json_pack("{s[] s[]}", "cards", "queue");
    for (guint i = 0; i < all->len; i++) {
        const JxCardUsage *usage = all->pdata[i];
        for (unsigned card = 0; card < usage->cards->count; card++)
            jx_json_append(root, "cards", card_json(usage, &usage->cards->card[card]));
        for (guint place = 0; place < usage->waiters->len; place++) {
            const JxHolder *waiter = usage->waiters->pdata[place];
            g_autofree char *wanted = jx_selection_encode(&waiter->selection);
            json_t *entry = holder_json(waiter);
            jx_json_set(entry, "wants", jx_json_text(wanted));
            jx_json_set(entry, "priority", json_integer(waiter->terms.priority));
            jx_json_set(entry, "suspended", json_boolean(waiter->suspended));
            jx_json_append(root, "queue", entry);
        }
    }
    return root;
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
    g_string_append_printf(rows, "\t%s%s\t%s%s%s\t%s\n", age ? age : "-", age ? " ago" : "", who,
                           holder->pipeline ? " of " : "", holder->pipeline ? holder->pipeline : "",
                           holder->command ? holder->command : "-");
}

/* A row for each holder: a card can have several. */
static void add_card(GString *rows, const JxCardUsage *usage, const JxCard *card)
{
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    g_autofree char *model = jx_printable(card->model && *card->model ? card->model : "-");
    for (guint i = 0; i < MAX(holders->len, 1); i++) {
        g_string_append_printf(rows, "%s:%d\t%s", usage->cards->vendor->name, card->index, model);
        add_number(rows, card->module);
        add_number(rows, card->numa_node);
        g_string_append_printf(rows, "\t%s", jx_card_usage_state(usage, card));
        if (card->health >= JX_CARD_DRAINED && card->status && *card->status)
            g_string_append_printf(rows, " (%s)", card->status);
        if (holders->len)
            add_holder(rows, holders->pdata[i]);
        else
            g_string_append(rows, "\t-\t-\t-\n");
    }
}

static char *as_table(const GPtrArray *all)
{
    g_autoptr(GString) cards =
        g_string_new("CARD\tMODEL\tMODULE\tNUMA\tSTATE\tSINCE\tHOLDER\tCOMMAND\n");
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
            if (waiter->terms.priority)
                g_string_append_printf(queue, " (priority %d)", waiter->terms.priority);
            add_holder(queue, waiter);
        }
    }
    if (queue->len)
        g_string_prepend(queue, "QUEUE\tWAITS FOR\tSINCE\tJOB\tCOMMAND\n");
    g_autoptr(GString) first = jx_align_columns(cards->str);
    g_autoptr(GString) second = jx_align_columns(queue->str);
    return g_strconcat(first->str, second->len ? "\n" : "", second->str, NULL);
}

static bool print(const char *text, GError **error)
{
    return jx_write_all(STDOUT_FILENO, text, strlen(text), "stdout", error);
}

/* Warns if the engine cannot be asked, unless the caller takes that in `is_complete`. */
static GPtrArray *read_usage(bool *is_complete, GError **error)
{
    g_autoptr(GError) engine_error = NULL;
    g_autoptr(JxEngine) engine = jx_engine_new(&engine_error);
    g_autoptr(JxContainerSource) containers = engine ? jx_card_holders_new(engine) : NULL;
    GPtrArray *all = jx_card_usage_read(containers, &engine_error, error);
    if (is_complete)
        *is_complete = !engine_error;
    else if (engine_error && all && all->len)
        g_printerr("jobexec: containers that hold cards without a lease are not shown: %s\n",
                   engine_error->message);
    return all;
}

static bool parse_period(const char *text, gint64 *milliseconds, GError **error)
{
    if (!jx_parse_time_limit(text, milliseconds, error)) {
        g_prefix_error(error, "--since: ");
        return false;
    }
    return (*milliseconds && *milliseconds <= JX_LEASE_HISTORY_DAYS * G_TIME_SPAN_DAY / 1000) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "--since: give more than 0s, and at most %dd, which is all that is kept",
                   JX_LEASE_HISTORY_DAYS);
}

static int show(const JxArguments *arguments, GError **error)
{
    const char *since = jx_arguments_value(arguments, "since");
    bool as_json = jx_arguments_switch(arguments, "json");
    bool as_metrics = jx_arguments_switch(arguments, "prometheus"), engine_is_up;
    gint64 period_ms = 0, read_us = g_get_real_time();
    if (as_metrics && (since || as_json)) {
        jx_fail(error, JX_ERROR_INVALID, "--prometheus cannot be used with --%s: give one",
                since ? "since" : "json");
        return JX_EXIT_FAILURE;
    }
    if (since && !parse_period(since, &period_ms, error))
        return JX_EXIT_FAILURE;
    g_autoptr(GPtrArray) all = read_usage(as_metrics || since ? &engine_is_up : NULL, error);
    if (!all)
        return JX_EXIT_FAILURE;
    json_auto_t *json = since ? jx_devices_history(all, read_us, period_ms) : NULL;
    g_autofree char *text = NULL;
    if (as_metrics) {
        text = jx_devices_metrics(all, engine_is_up);
    } else if (as_json) {
        json = json ? json : usage_json(all);
        g_autofree char *dump = jx_json_dump(json, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
        text = g_strconcat(dump, "\n", NULL);
    } else if (!all->len) {
        text = g_strdup("No accelerator cards were found on this machine.\n");
    } else {
        text = since ? jx_devices_history_tables(json) : as_table(all);
    }
    return print(text, error) ? 0 : EXIT_FAILURE;
}

/* drain and resume */

/* Adds the cards that `name` means to `sets`, which has one for each of `all`. */
static bool find_cards(const GPtrArray *all, const char *name, JxCardSet *sets, GError **error)
{
    g_autoptr(GString) summaries = g_string_new(NULL);
    for (guint i = 0; i < all->len; i++) {
        const JxCards *cards = ((const JxCardUsage *)all->pdata[i])->cards;
        g_autofree char *prefix = g_strconcat(cards->vendor->name, ":", NULL);
        g_autofree char *every = jx_cards_label(cards, jx_cards_all(cards));
        jx_append_item(summaries, " and ", every);
        bool has_vendor = g_str_has_prefix(name, prefix);
        if (!has_vendor && all->len > 1)
            continue;
        g_auto(GStrv) ids = g_strsplit(name + (has_vendor ? strlen(prefix) : 0), ",", 0);
        for (char **id = ids; *id; id++) {
            JxCardSet set =
                g_str_equal(*id, "all") ? jx_cards_all(cards) : jx_cards_with_id(cards, *id);
            sets[i] |= set;
            if (!set)
                break;
            if (!id[1])
                return true;
        }
    }
    g_autofree char *shown = jx_printable(name);
    return jx_fail(error, JX_ERROR_INVALID, "no card is named '%s'; this machine has %s", shown,
                   all->len ? summaries->str : "none");
}

/* "habana:3 is draining (new fan): held by ..." */
static void describe_card(GString *text, const JxCardUsage *usage, const JxCard *card)
{
    g_string_append_printf(text, "%s:%d is %s", usage->cards->vendor->name, card->index,
                           jx_card_usage_state(usage, card));
    if (card->status && *card->status)
        g_string_append_printf(text, " (%s)", card->status);
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    for (guint i = 0; i < holders->len; i++) {
        g_autofree char *who = jx_holder_describe(holders->pdata[i]);
        g_string_append_printf(text, "%s%s", i ? ", " : ": held by ", who);
    }
    g_string_append_c(text, '\n');
}

/* Resumes them if `reason` is NULL. No card is changed unless all of the names are right. */
static bool change_cards(char **names, const char *reason, GError **error)
{
    bool engine_is_up;
    g_autoptr(GPtrArray) all = read_usage(&engine_is_up, error);
    if (!all)
        return false;
    g_autofree JxCardSet *sets = g_new0(JxCardSet, all->len + 1);
    for (; *names; names++) {
        if (!find_cards(all, *names, sets, error))
            return false;
    }
    for (guint i = 0; i < all->len; i++) {
        const JxCards *cards = ((const JxCardUsage *)all->pdata[i])->cards;
        for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
            g_autofree char *place = jx_card_place(cards, card);
            if ((sets[i] & JX_CARD_BIT(card->position)) &&
                !(reason ? jx_drain_begin(place, reason, error) : jx_drain_end(place, error)))
                return false;
        }
    }
    /* A job may have taken a card in between, so only a new reading can call it idle. */
    g_autoptr(GPtrArray) after = read_usage(NULL, error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; after && i < MIN(all->len, after->len); i++) {
        const JxCardUsage *usage = after->pdata[i];
        for (unsigned card = 0; card < usage->cards->count; card++) {
            if (sets[i] & JX_CARD_BIT(usage->cards->card[card].position))
                describe_card(text, usage, &usage->cards->card[card]);
        }
    }
    return after && print(text->str, error);
}

static bool check_words(const JxArguments *arguments, GError **error)
{
    static const char *const verbs[] = {"drain", "resume", NULL};
    const char *verb = arguments->operands[0], *reason = jx_arguments_value(arguments, "reason");
    if (verb && !g_strv_contains(verbs, verb)) {
        g_autofree char *shown = jx_printable(verb);
        g_autofree char *suggestion = jx_suggestion(verb, verbs);
        return jx_fail(error, JX_ERROR_INVALID, "devices takes drain or resume, not '%s'%s", shown,
                       suggestion);
    }
    if (verb && !arguments->operands[1])
        return jx_fail(error, JX_ERROR_INVALID, "name the cards to %s, such as nvidia:3", verb);
    for (guint i = 0; i < arguments->flags->len; i++) {
        const char *flag = g_array_index(arguments->flags, JxGivenFlag, i).flag->name;
        if (g_str_equal(flag, "reason") ? g_strcmp0(verb, "drain") != 0 : verb != NULL)
            return jx_fail(error, JX_ERROR_INVALID, "--%s cannot be used %s %s", flag,
                           verb ? "with" : "without", verb ? verb : "drain");
    }
    g_autofree char *shown = jx_printable(reason ? reason : "");
    return g_utf8_strlen(shown, -1) <= JX_DRAIN_REASON_LIMIT ||
           jx_fail(error, JX_ERROR_INVALID, "--reason: give %d characters at most",
                   JX_DRAIN_REASON_LIMIT);
}

static int run(const JxArguments *arguments, GError **error)
{
    if (!check_words(arguments, error))
        return JX_EXIT_FAILURE;
    if (!arguments->operands[0])
        return show(arguments, error);
    const char *given = jx_arguments_value(arguments, "reason");
    bool drains = g_str_equal(arguments->operands[0], "drain");
    g_autofree char *reason = drains ? jx_printable(given ? given : "") : NULL;
    return change_cards(arguments->operands + 1, reason, error) ? 0 : JX_EXIT_FAILURE;
}

const JxCommand jx_command_devices = {
    .name = "devices",
    .summary = "Show the accelerator cards and who holds each, or take some out of use",
    .usage = "devices [--since DURATION] [--json]\n"
             "devices --prometheus\n"
             "devices drain [--reason TEXT] CARD...\n"
             "devices resume CARD...",
    .description = "Lists this machine's cards with their state and holder, and then the jobs that "
                   "wait for cards, in the order of the queue. After drain, no new job gets the "
                   "card until resume, even over a reboot; a job that has it goes on. A CARD is a "
                   "name from the list, such as nvidia:3, or nvidia:0-3 or nvidia:all.",
    .example = "jobexec devices --json | jq -r '.cards[] | select(.state == \"free\").name'\n"
               "sudo jobexec devices drain nvidia:3 --reason 'ECC errors'",
    .flags =
        (const JxFlag[]){
            {"json", 0, NULL, "Print JSON"},
            {"since", 0, "DURATION",
             "Show who held which cards in this time, such as 7d, and how busy each was"},
            {"prometheus", 0, NULL, "Print metrics for the node exporter's text files"},
            {"reason", 0, "TEXT", "With drain: why, for those who miss the card"},
            {0},
        },
    .run = run,
};
