/* The same text as a git address, an HTTP header, a signal, a list of cards and a job's outputs. */
#include "base/assignments.h"
#include "base/git.h"
#include "base/units.h"
#include "cards/accel.h"
#include "cards/visible.h"
#include "http/call.h"
#include "workflow/run/project.h"

#include <signal.h>
#include <string.h>

/* The login in an address may be a token. */
static void read_address(const char *text)
{
    g_autofree char *server_url = NULL, *name = NULL;
    if (jx_remote_parse(text, &server_url, &name))
        g_assert(!strchr(server_url, '@') && strchr(name, '/'));
    g_autofree char *bare = jx_git_without_login(text);
    g_autofree char *again = jx_git_without_login(bare);
    g_assert(g_str_equal(bare, again));
}

static void read_card_list(const char *text)
{
    g_autoptr(JxCards) cards = g_new0(JxCards, 1);
    cards->vendor = &jx_vendor_nvidia;
    for (int i = 0; i < 4; i++)
        jx_cards_add(cards, (JxCard){.index = i,
                                     .position = i,
                                     .node = g_strdup("/dev/card"),
                                     .uuid = g_strdup_printf("GPU-%dabc", i)});
    g_autofree char *entry = g_strconcat("CUDA_VISIBLE_DEVICES=", text, NULL);
    json_auto_t *variables = json_pack("[s]", entry);
    g_autoptr(GError) error = NULL;
    g_assert(jx_visible_check(variables, cards, 2, JX_CARD_BIT(1), false, &error) == !error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = size ? (const char *)data : "";
    g_autofree char *text = g_utf8_make_valid(bytes, (gssize)size);
    read_address(text);
    read_card_list(text);

    g_autoptr(GHashTable) headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    jx_http_parse_header(headers, bytes, size);

    int signal = jx_parse_signal(text);
    g_assert(signal >= 0 && signal <= SIGRTMAX);

    json_auto_t *values = json_object();
    g_autoptr(GError) error = NULL;
    g_assert(jx_assignments_parse_loosely(text, values, &error) == !error);
    return 0;
}
