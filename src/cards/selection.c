#include "cards/selection.h"

#include "base/files.h"
#include "base/request.h"
#include "base/text.h"
#include "cards/sysroot.h"

#include <string.h>

/* What the flags of one request say about one vendor. */
typedef struct {
    const JxVendor *vendor;
    GPtrArray *ids;
    unsigned count;
    bool all;
} Naming;

void jx_selection_clear(JxSelection *selection)
{
    g_clear_pointer(&selection->ids, g_strfreev);
}

JxSelection jx_selection_of_set(const JxCards *cards, JxCardSet set)
{
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    for (const JxCard *card = cards->card; card < cards->card + cards->count; card++) {
        if (set & JX_CARD_BIT(card->position))
            g_strv_builder_add(ids, card->node);
    }
    return (JxSelection){.vendor = cards->vendor, .ids = g_strv_builder_end(ids)};
}

static bool names_any(const Naming *naming)
{
    return naming->all || naming->count || naming->ids->len;
}

static void add_id(Naming *naming, const char *id)
{
    /* NVIDIA's runtime and --gpus take a CDI name too, such as nvidia.com/gpu=0. */
    size_t kind = strlen(naming->vendor->resource);
    if (g_str_has_prefix(id, naming->vendor->resource) && id[kind] == '=')
        id += kind + 1;
    if (g_ascii_strcasecmp(id, "all") == 0)
        naming->all = true;
    else if (*id && !g_str_equal(id, "none") && !g_str_equal(id, "void"))
        g_ptr_array_add(naming->ids, g_strdup(id));
}

bool jx_request_has_device(const json_t *request, const char *node)
{
    size_t i;
    const json_t *devices = jx_json_at(request, "HostConfig.Devices"), *device;
    json_array_foreach(devices, i, device) {
        if (jx_json_is(device, "PathOnHost", node))
            return true;
    }
    return false;
}

static void read_devices(Naming *naming, const json_t *request)
{
    size_t i;
    const json_t *devices = jx_json_at(request, "HostConfig.Devices"), *device;
    json_array_foreach(devices, i, device) {
        const char *given = jx_json_string(device, "PathOnHost");
        g_autofree char *path = g_canonicalize_filename(given ? given : "-", "/");
        if (jx_number_after(path, naming->vendor->node_prefix) >= 0)
            add_id(naming, path);
        else if (jx_path_within(naming->vendor->node_prefix, path))
            naming->all = true;
    }
}

/* The engine serves --gpus with AMD's cards when the request says so, or NVIDIA's are absent. */
static const JxVendor *gpus_vendor(const json_t *entry)
{
    const json_t *first = json_array_get(json_object_get(entry, "Capabilities"), 0);
    g_auto(GStrv) capabilities = jx_json_to_strv(first);
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        if ((*vendor)->serves_gpus_flag &&
            (jx_json_is(entry, "Driver", (*vendor)->runtime) ||
             g_strv_contains((const char *const *)capabilities, (*vendor)->runtime)))
            return *vendor;
    }
    bool only_amd =
        !jx_sysroot_has(jx_vendor_nvidia.evidence) && jx_sysroot_has(jx_vendor_rocm.evidence);
    return only_amd ? &jx_vendor_rocm : &jx_vendor_nvidia;
}

/* --gpus, and --device with a CDI name. */
static void read_device_requests(Naming *naming, const json_t *request)
{
    g_autofree char *kind = g_strconcat(naming->vendor->resource, "=", NULL);
    size_t i;
    const json_t *requests = jx_json_at(request, "HostConfig.DeviceRequests"), *entry;
    json_array_foreach(requests, i, entry) {
        bool cdi = jx_json_is(entry, "Driver", "cdi");
        if (!cdi && gpus_vendor(entry) != naming->vendor)
            continue;
        gint64 count = jx_json_integer(entry, "Count");
        naming->all |= count < 0;
        naming->count = MAX(naming->count, (unsigned)CLAMP(count, 0, G_MAXINT));
        g_auto(GStrv) ids = jx_json_to_strv(json_object_get(entry, "DeviceIDs"));
        for (char **id = ids; *id; id++) {
            if (!cdi || g_str_has_prefix(*id, kind))
                add_id(naming, *id);
        }
    }
}

/* False when the variable is not set. `prefix` makes an id of each item. */
static bool read_variable(Naming *naming, const json_t *request, const char *name,
                          const char *prefix)
{
    const char *list = name ? jx_request_variable(request, name) : NULL;
    g_auto(GStrv) items = g_strsplit(list ? list : "", ",", 0);
    for (char **item = items; *item; item++) {
        g_strstrip(*item);
        g_autofree char *id = g_strconcat(g_ascii_isdigit(**item) ? prefix : "", *item, NULL);
        add_id(naming, id);
    }
    return list != NULL;
}

static void read_runtime(Naming *naming, const json_t *request, bool inspected)
{
    const JxVendor *vendor = naming->vendor;
    if (!jx_json_is(request, "HostConfig.Runtime", vendor->runtime) ||
        read_variable(naming, request, vendor->variable, "") ||
        read_variable(naming, request, vendor->also_variable, JX_MODULE_ID) ||
        read_variable(naming, request, vendor->bus_variable, ""))
        return;
    /* An inspection also shows the runtime when it is merely the engine's default. */
    naming->all |= !inspected && vendor->all_when_unset;
}

static bool selection_of_vendor(const json_t *request, bool inspected, const JxVendor *vendor,
                                JxSelection *selection)
{
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    Naming naming = {.vendor = vendor, .ids = ids};
    /* The engine turns --gpus into the variable, and so overrides it. */
    read_device_requests(&naming, request);
    if (!names_any(&naming))
        read_runtime(&naming, request, inspected);
    if (!vendor->shared_node || jx_request_has_device(request, vendor->shared_node))
        read_devices(&naming, request);
    if (!names_any(&naming))
        return false;

    *selection = (JxSelection){.vendor = vendor};
    if (naming.all || ids->len > JX_CARD_LIMIT || (naming.count && ids->len))
        return true;
    selection->count = naming.count;
    g_ptr_array_add(ids, NULL);
    selection->ids = naming.count ? NULL : g_strdupv((char **)ids->pdata);
    return true;
}

bool jx_selection_of_request(const json_t *request, bool inspected, JxSelection *selection)
{
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        if (selection_of_vendor(request, inspected, *vendor, selection))
            return true;
    }
    return false;
}

const JxVendor *jx_request_implied_vendor(const json_t *request, const json_t *image,
                                          const char **list)
{
    const char *runtime = jx_json_string(request, "HostConfig.Runtime");
    for (const JxVendor *const *vendor = jx_vendors; *vendor && !(runtime && *runtime); vendor++) {
        *list = jx_request_variable(request, (*vendor)->variable);
        if (!*list)
            *list = jx_request_variable(json_object_get(image, "Config"), (*vendor)->variable);
        if (*list)
            return *vendor;
    }
    return NULL;
}

char *jx_request_card_list(const json_t *request, const JxVendor *vendor)
{
    /* Habana's runtime takes any variable whose name merely begins so. */
    g_auto(GStrv) variables = jx_json_to_strv(json_object_get(request, "Env"));
    for (char **variable = variables; *variable; variable++) {
        (*variable)[strcspn(*variable, "=")] = '\0';
        if (g_str_has_prefix(*variable, vendor->variable) ||
            g_strcmp0(*variable, vendor->also_variable) == 0 ||
            g_strcmp0(*variable, vendor->bus_variable) == 0)
            return g_strconcat("--env ", *variable, NULL);
    }
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    Naming naming = {.vendor = vendor, .ids = ids};
    read_devices(&naming, request);
    if (names_any(&naming))
        return g_strdup("--device");
    read_device_requests(&naming, request);
    if (names_any(&naming))
        return g_strdup(vendor->serves_gpus_flag ? "--gpus (or a CDI --device)" : "--device");
    return NULL;
}

/* Whether the list at `path` would name this vendor's cards if it had only `item`. */
static bool names_cards_alone(const char *path, json_t *item, const JxVendor *vendor)
{
    json_auto_t *request = json_object();
    jx_json_append(request, path, json_incref(item));
    g_autofree char *flag = jx_request_card_list(request, vendor);
    return flag != NULL;
}

void jx_request_forget_cards(json_t *request, const JxVendor *vendor)
{
    static const char *const paths[] = {"Env", "HostConfig.Devices", "HostConfig.DeviceRequests"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        json_t *list = jx_json_at(request, paths[i]);
        for (size_t at = json_array_size(list); at-- > 0;) {
            json_t *item = json_array_get(list, at);
            if (!names_cards_alone(paths[i], item, vendor))
                continue;
            /* A request for a number of cards is filled in, and so keeps its capabilities. */
            if (list == jx_json_at(request, "HostConfig.DeviceRequests") &&
                !jx_json_is(item, "Driver", "cdi")) {
                json_object_del(item, "DeviceIDs");
                jx_json_set(item, "Count", json_integer(1));
            } else {
                json_array_remove(list, at);
            }
        }
    }
}

char *jx_selection_encode(const JxSelection *selection)
{
    if (selection->ids) {
        g_autofree char *list = g_strjoinv(",", selection->ids);
        return g_strconcat(selection->vendor->name, "=", list, NULL);
    }
    if (selection->count == JX_ALL_CARDS)
        return g_strconcat(selection->vendor->name, ":all", NULL);
    return g_strdup_printf("%s:%u", selection->vendor->name, selection->count);
}

bool jx_selection_decode(const char *text, JxSelection *selection)
{
    g_auto(GStrv) parts = g_strsplit(text ? text : "", "=", 2);
    JxAccel accel;
    if (!parts[0] || !jx_accel_parse(parts[0], &accel, NULL) || !accel.vendor)
        return false;
    *selection = (JxSelection){accel.vendor, accel.count, NULL};
    if (parts[1])
        selection->ids = g_strsplit(parts[1], ",", JX_CARD_LIMIT);
    return true;
}

JxCardSet jx_selection_cards(const JxSelection *selection, const JxCards *cards)
{
    if (selection->vendor != cards->vendor)
        return 0;
    JxCardSet whole = ~jx_cards_in_health(cards, JX_CARD_SLICED), set = 0;
    if (selection->ids)
        return jx_cards_named(cards, (const char *const *)selection->ids) & whole;
    for (unsigned i = 0;
         i < cards->count && (selection->count == JX_ALL_CARDS || i < selection->count); i++)
        set |= JX_CARD_BIT(cards->card[i].position);
    return set & whole;
}

char **jx_selection_ids(const JxSelection *selection)
{
    if (selection->ids)
        return g_strdupv(selection->ids);
    if (selection->count == JX_ALL_CARDS)
        return g_strsplit("all", ",", 0);
    unsigned count = MIN(selection->count, JX_CARD_LIMIT);
    char **ids = g_new0(char *, count + 1);
    for (unsigned i = 0; i < count; i++)
        ids[i] = g_strdup_printf("%u", i);
    return ids;
}

char *jx_selection_describe(const JxSelection *selection)
{
    const char *vendor = selection->vendor->name;
    if (selection->ids) {
        g_autofree char *list = g_strjoinv(",", selection->ids);
        g_autofree char *shown = jx_printable(list);
        return g_strconcat(vendor, ":", shown, NULL);
    }
    if (selection->count == JX_ALL_CARDS)
        return g_strdup_printf("all %s cards", vendor);
    return g_strdup_printf("%u %s card%s", selection->count, vendor, jx_plural(selection->count));
}
