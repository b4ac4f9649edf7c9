#include "cards/visible.h"

#include "base/environment.h"
#include "base/text.h"
#include "cards/accel.h"
#include "cards/sysroot.h"

#include <string.h>

/* The numbers by which a vendor's libraries know a card: one, or those of its cores. */
typedef struct {
    int first, count;
} Numbers;

typedef struct {
    const JxVendor *vendor;
    Numbers (*numbers)(const JxCards *cards, const JxCard *card);
    /* We set the first. Any others choose among the cards that the first leaves. */
    const char *names[5];
    bool takes_uuids;
    bool is_renumbered; /* in a container, from 0 */
    bool can_share;
} Library;

static Numbers by_index(const JxCards *cards, const JxCard *card)
{
    return (Numbers){card->index, 1};
}

static Numbers by_module(const JxCards *cards, const JxCard *card)
{
    return (Numbers){card->module < 0 ? card->index : card->module, 1};
}

/* Only root may read core_count, but each core also has a folder. */
static Numbers by_cores(const JxCards *cards, const JxCard *card)
{
    g_autofree char *folder = g_strdup_printf("%s/neuron%d", cards->vendor->evidence, card->index);
    g_auto(GStrv) names = jx_sysroot_list(folder);
    int cores = jx_sysroot_number(folder, "core_count"), folders = 0;
    for (char **name = names; *name; name++)
        folders += jx_number_after(*name, "neuron_core") >= 0;
    cores = cores > 0 ? cores : MAX(folders, 1);
    return (Numbers){card->index * cores, cores};
}

/* ROCm counts the cards in the order of the compute driver's nodes. */
static Numbers by_topology(const JxCards *cards, const JxCard *card)
{
    int own = jx_number_after(card->node, cards->vendor->node_prefix), before = 0;
    g_auto(GStrv) nodes = jx_sysroot_list(cards->vendor->evidence);
    for (guint node = 0; node <= g_strv_length(nodes); node++) {
        g_autofree char *folder = g_strdup_printf("%s/%u", cards->vendor->evidence, node);
        g_autofree char *properties = jx_sysroot_text(folder, "properties");
        g_autofree char *value = jx_line_value(properties, "drm_render_minor ");
        int minor = jx_number_after(value, "");
        if (minor == own)
            break;
        before += minor > 0;
    }
    return (Numbers){before, 1};
}

static const Library libraries[] = {
    {&jx_vendor_habana, by_module, {"HABANA_VISIBLE_MODULES"}},
    {&jx_vendor_nvidia,
     by_index,
     {"CUDA_VISIBLE_DEVICES"},
     .takes_uuids = true,
     .is_renumbered = true,
     .can_share = true},
    {&jx_vendor_neuron, by_cores, {"NEURON_RT_VISIBLE_CORES"}, .is_renumbered = true},
    {&jx_vendor_rocm,
     by_topology,
     {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"},
     .is_renumbered = true,
     .can_share = true},
};

static const Library *library_of(const JxVendor *vendor)
{
    const Library *library = libraries;
    while (library->vendor != vendor)
        library++;
    return library;
}

bool jx_vendor_can_share(const JxVendor *vendor)
{
    return library_of(vendor)->can_share;
}

void jx_visible_variables(GStrvBuilder *entries, const JxCards *cards, JxCardSet set)
{
    const Library *library = library_of(cards->vendor);
    g_autoptr(GString) list = g_string_new(NULL);
    g_autoptr(GString) from_zero = g_string_new(NULL);
    Numbers range = {0};
    /* By position, since a Gaudi process picks its entry by its local rank. */
    for (unsigned position = 0, count = 0; position < JX_CARD_LIMIT; position++) {
        if (!(set & JX_CARD_BIT(position)))
            continue;
        const JxCard *card = cards->card;
        while (card->position != (int)position)
            card++;
        Numbers numbers = library->numbers(cards, card);
        range = (Numbers){count ? range.first : numbers.first, range.count + numbers.count};
        for (int i = 0; i < numbers.count; i++) {
            g_autofree char *number = g_strdup_printf("%d", numbers.first + i);
            bool has_uuid = library->takes_uuids && card->uuid && !strchr(card->uuid, '?');
            jx_append_item(list, ",", has_uuid ? card->uuid : number);
        }
        g_string_append_printf(from_zero, "%s%u", count ? "," : "", count);
        count++;
        /* Older Neuron runtimes take only a range. */
        if (numbers.count > 1 && range.first + range.count == numbers.first + numbers.count)
            g_string_printf(list, "%d-%d", range.first, range.first + range.count - 1);
    }
    for (const char *const *name = library->names; *name; name++) {
        bool is_first = name == library->names;
        g_autofree char *entry = g_strconcat(*name, "=", (is_first ? list : from_zero)->str, NULL);
        if (is_first || g_getenv(*name))
            g_strv_builder_add(entries, entry);
    }
}

/* "3" or "0-7". A count of 0 for anything else. */
static Numbers read_range(const char *text)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    int first = jx_number_after(ends[0], "");
    int last = first >= 0 && ends[1] ? jx_number_after(ends[1], "") : first;
    return (Numbers){first, first < 0 || last < first || last == G_MAXINT ? 0 : last - first + 1};
}

/* The cards that `list` names whole. A UUID may be cut short. */
static JxCardSet cards_in(const char *list, const JxCards *cards,
                          Numbers (*numbers_of)(const JxCards *cards, const JxCard *card))
{
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    JxCardSet set = 0;
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        Numbers own = numbers_of(cards, card);
        int named = 0;
        for (char **item = items; *item; item++) {
            Numbers range = read_range(g_strstrip(*item));
            named += MAX(MIN(own.first + own.count, range.first + range.count) -
                             MAX(own.first, range.first),
                         0);
            if (g_str_has_prefix(*item, "GPU-") && card->uuid &&
                strstr(card->uuid, *item + strlen("GPU-")))
                named = own.count;
        }
        set |= named >= own.count ? JX_CARD_BIT(card->position) : 0;
    }
    return set;
}

JxCardSet jx_visible_cards(const JxCards *cards, const char **variable)
{
    const Library *library = library_of(cards->vendor);
    const char *const *name = library->names;
    while (*name && !g_getenv(*name))
        name++;
    *variable = *name;
    if (!*name || g_str_equal(g_getenv(*name), "all"))
        return jx_cards_all(cards);
    JxCardSet set = cards_in(g_getenv(*name), cards, library->numbers);
    /* Where Slurm hides the other cards, it numbers a job's own from 0. These have the machine's
     * numbers. */
    const char *slurm = jx_getenv("SLURM_STEP_GPUS");
    slurm = slurm ? slurm : jx_getenv("SLURM_JOB_GPUS");
    JxCardSet given = slurm ? cards_in(slurm, cards, by_index) : 0;
    return given && set & ~given ? given : set;
}

static bool is_within(const char *list, gint64 limit, bool takes_any_name)
{
    g_auto(GStrv) items = g_strsplit(list, ",", 0);
    for (char **item = items; *item; item++) {
        Numbers range = read_range(g_strstrip(*item));
        if (range.count ? range.first + range.count > limit
                        : !takes_any_name || !g_ascii_isalpha(**item))
            return false;
    }
    return *items != NULL;
}

bool jx_visible_check(const json_t *variables, const JxCards *cards, unsigned count,
                      JxCardSet known, bool on_host, GError **error)
{
    const Library *library = library_of(cards->vendor);
    g_auto(GStrv) entries = jx_json_to_strv(variables);
    for (const char *const *name = library->names; *name && cards->count; name++) {
        const char *list = g_environ_getenv(entries, *name);
        if (!list)
            continue;
        gint64 limit = (gint64)count * library->numbers(cards, cards->card).count;
        /* A job's script may pass on the UUIDs that it was given. */
        JxCardSet named = g_str_has_prefix(list, "GPU-") ? cards_in(list, cards, by_index) : 0;
        if (named && !(named & ~known))
            continue;
        if (on_host ? name != library->names && is_within(list, limit, false)
                    : !library->is_renumbered || is_within(list, limit, count == cards->count))
            continue;
        g_autofree char *shown = jx_printable(list);
        return jx_fail(error, JX_ERROR_INVALID,
                       "--env %s=%s would hide the job's %u leased card%s%s; leave it out", *name,
                       shown, count, jx_plural(count),
                       on_host ? "" : ", which a container numbers from 0");
    }
    return true;
}
