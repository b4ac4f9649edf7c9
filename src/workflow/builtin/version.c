#include "workflow/builtin/version.h"

#include "base/git.h"

#include <string.h>

#define DOWNLOAD "actions/download-artifact"
#define UPLOAD "actions/upload-artifact"

enum {
    COMMIT_DIGITS = 8,
    ANY = 999,
};

/* Many workflows pin an action to a commit. These are the first digits of the commits of those
 * releases of the artifact actions that behave differently from the newest. */
static const struct {
    const char *repository, *version, *commits;
} releases[] = {
    {DOWNLOAD, "v1", "18f0f591"},
    {DOWNLOAD, "v2",
     "1ac47ba4 381af06b 80d2d402 b3cedea9 c3f5d00c f8e41fbf f144d3c3 4a7a7112 158ca71f 3be87be1 "
     "f023be2c cbed621e"},
    {DOWNLOAD, "v3", "fb598a63 9782bd6a 9bc31d5c a9bc5e6e ad191675"},
    {DOWNLOAD, "v4.0", "7a1cd321"},
    {DOWNLOAD, "v4.1",
     "f44cd7b4 6b208ae0 eaceaf80 87c55149 c850b930 8caf195a 9c19ed7f 65a9edc5 fa0a91b8 cc203385"},
    {DOWNLOAD, "v4.2", "b14cf4c9 95815c38"},
    {DOWNLOAD, "v4.3", "d3f86a10"},
    {DOWNLOAD, "v5", "634f93cb"},
    {DOWNLOAD, "v6", "018cc2cf"},
    {DOWNLOAD, "v7", "37930b1c"},
    {UPLOAD, "v1", "34462968"},
    {UPLOAD, "v2",
     "97b7dace ebad382c 5f948bc1 c8879bf5 268d7547 58740802 27bce4ee 726a6dcd e448a9b8 ee69f02b "
     "27121b0b da838ae9 82c141cc"},
    {UPLOAD, "v3.1", "6673cd05 3cea5372 83fd05a3 0b7f8abb a8a3f3ad"},
    {UPLOAD, "v3.2", "9ee08a3b 672174a5 ff15f030 c24449f3"},
    {UPLOAD, "v4.1", "c7d193f3 1eb3cb2b"},
    {UPLOAD, "v4.3", "694cdabd 26f96dfa 5d5d22a3 1746f4ab 65462800 0b2256b8 89ef406d 834a144e"},
    {UPLOAD, "v4", "50769540 604373da 84480863 b4b15b8c 6f51ac03 65c4c4a1 4cec3d8a ea165f8d"},
    {UPLOAD, "v5", "330a01c4"},
    {UPLOAD, "v6", "b7c566a7"},
};

/* "v4", "v4.1.8", "v3-node20" or "releases/v3". */
static int read_version(const char *ref)
{
    const char *at = strrchr(ref, '/') ? strrchr(ref, '/') + 1 : ref;
    int numbers[] = {ANY, ANY, ANY};
    at += *at == 'v';
    for (size_t i = 0; i < G_N_ELEMENTS(numbers) && g_ascii_isdigit(*at); i++) {
        guint64 number = g_ascii_strtoull(at, (char **)&at, 10);
        numbers[i] = (int)MIN(number, ANY);
        at += *at == '.';
    }
    return !*at || *at == '-' ? JX_VERSION_OF(numbers[0], numbers[1], numbers[2])
                              : JX_NEWEST_VERSION;
}

int jx_action_version(const char *repository, const char *ref)
{
    if (!jx_git_is_commit_id(ref))
        return read_version(ref);
    g_autofree char *start = g_ascii_strdown(ref, COMMIT_DIGITS);
    for (size_t i = 0; i < G_N_ELEMENTS(releases); i++) {
        if (g_str_equal(releases[i].repository, repository) && strstr(releases[i].commits, start))
            return read_version(releases[i].version);
    }
    return JX_NEWEST_VERSION;
}
