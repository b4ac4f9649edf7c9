#include "cards/processes.h"

#include "base/text.h"
#include "base/worker.h"
#include "cards/sysroot.h"

#include <string.h>

/* A driver is slow to ask, so a process that it has named counts for this long while it lives. */
#define DRIVER_INTERVAL_MS 1000
#define UNKNOWN "unknown" /* a program's name */

/* Only the link is read: a stat through it could hang on a dead file server. */
static JxCardSet card_behind(const char *link, const JxCards *cards, bool *computes)
{
    g_autofree char *target = g_file_read_link(link, NULL);
    if (!target)
        return 0;
    const char *compute_node = cards->vendor->compute_node;
    if (computes)
        *computes |= !compute_node || g_str_has_suffix(target, compute_node);
    /* Below JOBEXEC_SYSROOT the target may have a prefix, in any spelling. */
    const char *node = strstr(target, cards->vendor->node_prefix);
    return node ? jx_cards_with_id(cards, node) : 0;
}

static char *program_of(int pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d", pid);
    return jx_sysroot_text(folder, "comm");
}

static bool is_monitor(const char *program, const JxVendor *vendor)
{
    for (const char *const *prefix = vendor->monitors; program && *prefix; prefix++) {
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
        .title = jx_printable(program ? program : UNKNOWN),
        .pid = pid,
        .link = g_strdup(link),
    };
    g_ptr_array_add(found, process);
}

/* Adds the process for each card of *set that it has open, and takes that card out. */
static void search_process(int pid, const JxCards *cards, JxCardSet *set, GPtrArray *found)
{
    g_autofree char *root = jx_sysroot();
    g_autofree char *descriptors = g_strdup_printf("%s/proc/%d/fd", root, pid);
    g_autoptr(GDir) listing = g_dir_open(descriptors, 0, NULL);
    g_autoptr(GPtrArray) links = g_ptr_array_new_with_free_func(g_free);
    bool computes = false;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *link = g_strconcat(descriptors, "/", name, NULL);
        if (card_behind(link, cards, &computes) & *set)
            g_ptr_array_add(links, g_steal_pointer(&link));
    }
    if (!links->len || !computes)
        return;
    g_autofree char *program = program_of(pid);
    for (guint i = 0; i < links->len && !is_monitor(program, cards->vendor); i++) {
        JxCardSet card = card_behind(links->pdata[i], cards, NULL) & *set;
        if (card)
            add_process(found, cards, card, pid, program, links->pdata[i]);
        *set &= ~card;
    }
}

/* Adds a process, or `every` one, for each card of `set` that has any. Gives the cards that need a
 * search of /proc: those with no answer, and those with only a service such as MPS, which hides its
 * clients. */
static JxCardSet ask_driver(const JxCards *cards, JxCardSet set, bool every, GPtrArray *found)
{
    if (!set || !cards->vendor->find_computing)
        return set;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(JxComputing));
    JxCardSet unclear = set & ~cards->vendor->find_computing(cards, set, all);
    for (guint i = 0; i < all->len; i++) {
        const JxComputing *process = &g_array_index(all, JxComputing, i);
        g_autofree char *program = program_of(process->pid);
        if (is_monitor(program, cards->vendor)) {
            unclear |= process->card;
        } else if (set & process->card) {
            add_process(found, cards, process->card, process->pid, program, NULL);
            set &= every ? set : ~process->card;
        }
    }
    return unclear & set;
}

static void search(const JxCards *cards, JxCardSet searched, bool every, GPtrArray *found)
{
    searched = ask_driver(cards, searched, every, found);
    g_auto(GStrv) names = searched ? jx_sysroot_list("/proc") : NULL;
    for (char **name = names; searched && *name && jx_worker_check(NULL); name++) {
        int pid = jx_number_after(*name, "");
        JxCardSet left = searched;
        if (pid > 0)
            search_process(pid, cards, &left, found);
        searched = every ? searched : left;
    }
}

GPtrArray *jx_card_processes_all(const JxCards *cards, JxCardSet searched)
{
    GPtrArray *found = jx_holders_new();
    search(cards, searched, true, found);
    return found;
}

/* True once in each interval. */
static bool is_driver_due(void)
{
    static gint last;
    gint now = (gint)(g_get_monotonic_time() / 1000 / DRIVER_INTERVAL_MS);
    bool is_due = g_atomic_int_get(&last) != now;
    g_atomic_int_set(&last, now);
    return is_due;
}

GPtrArray *jx_card_processes_find(const JxCards *cards, const GPtrArray *known, JxCardSet searched)
{
    GPtrArray *found = jx_holders_new();
    bool is_due = cards->vendor->find_computing && is_driver_due();
    for (guint i = 0; known && i < known->len; i++) {
        const JxHolder *process = known->pdata[i];
        JxCardSet card = jx_selection_cards(&process->selection, cards);
        g_autofree char *folder = g_strdup_printf("/proc/%d", process->pid);
        /* A process that /proc hides from us can only be asked about. */
        bool may_live = g_str_equal(process->title, UNKNOWN) || jx_sysroot_has(folder);
        if (process->link ? card_behind(process->link, cards, NULL) & card : !is_due && may_live)
            add_process(found, cards, card, process->pid, process->title, process->link);
        else if (!process->link)
            searched |= card;
    }
    search(cards, searched, false, found);
    return found;
}
