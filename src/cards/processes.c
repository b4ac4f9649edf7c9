#include "cards/processes.h"

#include "base/text.h"
#include "cards/sysroot.h"

#include <string.h>

/* Only the link is read: a stat through it could hang on a dead file server. */
static JxCardSet card_behind(const char *link, const JxCards *cards)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    /* Below JOBEXEC_SYSROOT it may have a prefix, in any spelling. */
    const char *node = target ? strstr(target, cards->vendor->node_prefix) : NULL;
    if (!node)
        return 0;
    return jx_cards_named(cards, (const char *const[]){node, NULL});
}

static bool is_monitor(const char *program, const JxVendor *vendor)
{
    for (const char *const *prefix = vendor->monitors; *prefix; prefix++) {
        if (g_str_has_prefix(program, *prefix))
            return true;
    }
    return false;
}

/* Adds the process for each card of *set that it has open, and takes that card out. */
static void search_process(int pid, const JxCards *cards, JxCardSet *set, GPtrArray *openers)
{
    g_autofree char *root = jx_sysroot();
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    g_autofree char *descriptors = g_strconcat(root, folder, "/fd", NULL);
    g_autoptr(GDir) listing = g_dir_open(descriptors, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *link = g_strconcat(descriptors, "/", name, NULL);
        JxCardSet card = card_behind(link, cards) & *set;
        if (!card)
            continue;
        g_autofree char *program = jx_sysroot_text(folder, "comm");
        if (program && is_monitor(program, cards->vendor))
            return;
        JxHolder *opener = g_new(JxHolder, 1);
        *opener = (JxHolder){
            .kind = JX_HOLDER_PROCESS,
            .selection = {.vendor = cards->vendor, .ids = jx_cards_ids(cards, card)},
            .title = jx_printable(program ? program : "unknown"),
            .pid = pid,
            .link = g_steal_pointer(&link),
        };
        g_ptr_array_add(openers, opener);
        *set &= ~card;
    }
}

GPtrArray *jx_card_processes_find(const JxCards *cards, JxCardSet set)
{
    GPtrArray *openers = jx_holders_new();
    g_auto(GStrv) names = jx_sysroot_list("/proc");
    for (char **name = names; set && *name; name++) {
        int pid = jx_number_after(*name, "");
        if (pid > 0)
            search_process(pid, cards, &set, openers);
    }
    return openers;
}

bool jx_opener_remains(const JxHolder *opener, const JxCards *cards)
{
    return card_behind(opener->link, cards) & jx_selection_cards(&opener->selection, cards);
}
