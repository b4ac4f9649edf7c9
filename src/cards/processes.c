#include "cards/processes.h"

#include "base/text.h"
#include "base/worker.h"
#include "cards/sysroot.h"

#include <string.h>

/* Only the link is read: a stat through it could hang on a dead file server. */
static JxCardSet card_behind(const char *link, const JxCards *cards)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    /* Below JOBEXEC_SYSROOT the target may have a prefix, in any spelling. */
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

static void add_process(GPtrArray *found, const JxCards *cards, JxCardSet card, int pid,
                        const char *program, const char *link)
{
    JxHolder *process = g_new(JxHolder, 1);
    *process = (JxHolder){
        .kind = JX_HOLDER_PROCESS,
        .selection = {.vendor = cards->vendor, .ids = jx_cards_ids(cards, card)},
        .title = jx_printable(program),
        .pid = pid,
        .link = g_strdup(link),
    };
    g_ptr_array_add(found, process);
}

/* Adds the process for each card of *set that it has open, and takes that card out. */
static void search_process(int pid, const JxCards *cards, JxCardSet *set, GPtrArray *found)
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
        add_process(found, cards, card, pid, program ? program : "unknown", link);
        *set &= ~card;
    }
}

GPtrArray *jx_card_processes_find(const JxCards *cards, const GPtrArray *known, JxCardSet searched)
{
    GPtrArray *found = jx_holders_new();
    for (guint i = 0; known && i < known->len; i++) {
        const JxHolder *process = known->pdata[i];
        JxCardSet card = jx_selection_cards(&process->selection, cards);
        if (card_behind(process->link, cards) & card)
            add_process(found, cards, card, process->pid, process->title, process->link);
    }
    g_auto(GStrv) names = searched ? jx_sysroot_list("/proc") : NULL;
    for (char **name = names; searched && *name && jx_worker_check(NULL); name++) {
        int pid = jx_number_after(*name, "");
        if (pid > 0)
            search_process(pid, cards, &searched, found);
    }
    return found;
}
