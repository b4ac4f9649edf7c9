/* `jobexec devices --prometheus`, in the text format that the node exporter's files have. */
#include "devices.h"

#include "base/text.h"

#include <string.h>

typedef enum {
    CARD_INFO,
    CARD_STATE,
    CARD_HOLDER,
    QUEUE_JOBS,
    QUEUE_WAIT,
    ENGINE_UP,
    METRIC_COUNT,
} Metric;

static const struct {
    const char *name, *help;
} metrics[METRIC_COUNT] = {
    [CARD_INFO] = {"card_info", "A card of this machine."},
    [CARD_STATE] = {"card_state", "1 for the state that the card is in."},
    [CARD_HOLDER] = {"card_holders", "The number of such holders of the card."},
    [QUEUE_JOBS] = {"queue_jobs", "The number of jobs that wait for the vendor's cards."},
    [QUEUE_WAIT] = {"queue_longest_wait_seconds", "How long the oldest of them has waited."},
    [ENGINE_UP] = {"engine_up", "0 if the engine could not be asked which containers hold cards."},
};

/* Each metric's samples, as an object from the text of their labels to their value. */
typedef json_t *Samples[METRIC_COUNT];

/* `labels` are names and values in turn, ending with a NULL name. A NULL value is left out. A
 * second sample with the same labels would spoil the whole file, so it is added to the first. */
static void add_sample(json_t *samples, gint64 value, const char *const *labels)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *labels; labels += 2) {
        g_autofree char *shown = jx_printable(labels[1] ? labels[1] : "");
        if (!*shown)
            continue;
        g_string_append_printf(text, "%s%s=\"", text->len ? "," : "{", labels[0]);
        for (const char *at = shown; *at; at++)
            g_string_append_c(strchr("\\\"", *at) ? g_string_append_c(text, '\\') : text, *at);
        g_string_append_c(text, '"');
    }
    g_string_append(text, text->len ? "}" : "");
    value += json_integer_value(json_object_get(samples, text->str));
    json_object_set_new(samples, text->str, json_integer(value));
}
#define ADD(samples, value, ...) \
    add_sample(samples, value, (const char *const[]){__VA_ARGS__, NULL})

static void add_card(Samples samples, const JxCardUsage *usage, const JxCard *card)
{
    g_autofree char *name = jx_cards_label(usage->cards, JX_CARD_BIT(card->position));
    ADD(samples[CARD_INFO], 1, "card", name, "vendor", usage->cards->vendor->name, "model",
        card->model, "uuid", card->uuid, "status", card->status);
    const char *own = jx_card_usage_state(usage, card);
    for (const char *const *state = jx_card_states; *state; state++)
        ADD(samples[CARD_STATE], g_str_equal(*state, own), "card", name, "state", *state);
    g_autoptr(GPtrArray) holders = jx_card_usage_holders(usage, card);
    for (guint i = 0; i < holders->len; i++) {
        const JxHolder *holder = holders->pdata[i];
        g_autofree char *user = jx_holder_user(holder);
        ADD(samples[CARD_HOLDER], 1, "card", name, "kind", jx_holder_kind(holder), "name",
            holder->title, "user", user, "pipeline", holder->pipeline);
    }
}

static void add_queue(Samples samples, const JxCardUsage *usage)
{
    gint64 now = g_get_real_time(), oldest = now;
    for (guint i = 0; i < usage->waiters->len; i++)
        oldest = MIN(oldest, ((const JxHolder *)usage->waiters->pdata[i])->since_us);
    const char *vendor = usage->cards->vendor->name;
    ADD(samples[QUEUE_JOBS], usage->waiters->len, "vendor", vendor);
    ADD(samples[QUEUE_WAIT], (now - oldest) / G_USEC_PER_SEC, "vendor", vendor);
}

char *jx_devices_metrics(const GPtrArray *all, bool engine_is_up)
{
    Samples samples;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        samples[metric] = json_object();
    for (guint i = 0; i < all->len; i++) {
        const JxCardUsage *usage = all->pdata[i];
        for (unsigned card = 0; card < usage->cards->count; card++)
            add_card(samples, usage, &usage->cards->card[card]);
        add_queue(samples, usage);
    }
    if (all->len)
        ADD(samples[ENGINE_UP], engine_is_up, NULL);

    GString *text = g_string_new(NULL);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *name = metrics[metric].name, *labels;
        const json_t *value;
        g_string_append_printf(text, "# HELP jobexec_%s %s\n# TYPE jobexec_%s gauge\n", name,
                               metrics[metric].help, name);
        json_object_foreach(samples[metric], labels, value)
            g_string_append_printf(text, "jobexec_%s%s %" JSON_INTEGER_FORMAT "\n", name, labels,
                                   json_integer_value(value));
        json_decref(samples[metric]);
    }
    return g_string_free(text, FALSE);
}
