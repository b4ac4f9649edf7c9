#include "acl.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>

#define ATTRIBUTE "system.posix_acl_access"

enum {
    MOST_ENTRIES = 500
};

typedef struct posix_acl_xattr_entry Entry;

typedef struct {
    struct posix_acl_xattr_header header;
    Entry entries[MOST_ENTRIES + 2];
} List;

/* The kernel wants the entries in the order of their tags. */
static void put(List *list, size_t *count, Entry entry)
{
    Entry *at = list->entries, *end = at + *count;
    while (at < end &&
           (at->e_tag < entry.e_tag || (at->e_tag == entry.e_tag && at->e_id < entry.e_id)))
        at++;
    if (at == end || at->e_tag != entry.e_tag || at->e_id != entry.e_id) {
        memmove(at + 1, at, (end - at) * sizeof *at);
        ++*count;
    }
    *at = entry;
}

bool acl_grant(int pinned, mode_t mode, uid_t user)
{
    const unsigned nobody = (unsigned)ACL_UNDEFINED_ID;
    unsigned owner = mode >> 6 & 7, group = mode >> 3 & 7;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    List list;
    ssize_t size = getxattr(path, ATTRIBUTE, &list, sizeof list - 2 * sizeof(Entry));
    size_t count = size > 0 ? (size - sizeof list.header) / sizeof(Entry) : 0;
    list.header.a_version = POSIX_ACL_XATTR_VERSION;
    if (!count) {
        put(&list, &count, (Entry){ACL_USER_OBJ, owner, nobody});
        put(&list, &count, (Entry){ACL_GROUP_OBJ, group, nobody});
        put(&list, &count, (Entry){ACL_OTHER, mode & 7, nobody});
    }
    /* The mode's group bits are the list's mask, which is about to grow. */
    for (Entry *entry = list.entries; entry < list.entries + count; entry++) {
        if (entry->e_tag & (ACL_USER | ACL_GROUP_OBJ | ACL_GROUP))
            entry->e_perm &= group;
    }
    put(&list, &count, (Entry){ACL_USER, owner, user});
    put(&list, &count, (Entry){ACL_MASK, owner | group, nobody});
    return setxattr(path, ATTRIBUTE, &list, sizeof list.header + count * sizeof(Entry), 0) == 0;
}
