#include "cards/accel.h"

#include "base/text.h"

const JxVendor *const jx_vendors[] = {
    &jx_vendor_habana, &jx_vendor_nvidia, &jx_vendor_neuron, &jx_vendor_rocm, NULL,
};

static const JxVendor *find_vendor(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(jx_vendors)] = {NULL};
    for (size_t i = 0; jx_vendors[i]; i++) {
        if (g_str_equal(name, jx_vendors[i]->name))
            return jx_vendors[i];
        names[i] = jx_vendors[i]->name;
    }
    g_autofree char *shown = jx_printable(name);
    g_autofree char *known = g_strjoinv(", ", (char **)names);
    g_autofree char *suggestion = jx_suggestion(name, names);
    jx_fail(error, JX_ERROR_INVALID, "unknown vendor '%s' (the vendors are %s)%s", shown, known,
            *suggestion ? suggestion : "; write it like habana:2");
    return NULL;
}

bool jx_accel_parse(const char *text, JxAccel *accel, GError **error)
{
    *accel = (JxAccel){0};
    if (g_str_equal(text, "none"))
        return true;
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    const JxVendor *vendor = find_vendor(parts[0] ? parts[0] : "", error);
    if (!vendor)
        return false;
    guint64 count = JX_ALL_CARDS;
    if (parts[1] && !g_str_equal(parts[1], "all") &&
        !g_ascii_string_to_unsigned(parts[1], 10, 1, G_MAXINT, &count, NULL)) {
        g_autofree char *shown = jx_printable(parts[1]);
        return jx_fail(error, JX_ERROR_INVALID,
                       "'%s' is no number of cards; give 1 or more, or 'all', as in %s:2", shown,
                       vendor->name);
    }
    *accel = (JxAccel){vendor, (unsigned)count};
    return true;
}

JxCards *jx_accel_discover(const JxVendor *vendor)
{
    JxCards *cards = jx_cards_discover(vendor);
    GString *text = g_string_new(NULL);
    for (const JxVendor *const *other = jx_vendors; !cards->count && *other; other++) {
        g_autoptr(JxCards) others = jx_cards_discover(*other);
        g_autofree char *summary = jx_cards_summary(others);
        if (others->count)
            g_string_append_printf(text, "; it has %s", summary);
    }
    cards->other_vendors = g_string_free(text, FALSE);
    return cards;
}
