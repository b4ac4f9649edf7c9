#include "files.h"

#include "manifest.h"
#include "store.h"

#include "transfer/wire.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW)

/* An item that the job made or changed. */
typedef struct {
    size_t number;
    uint64_t far_version; /* as it was sent; 0 if it was gone by then */
} Result;

/* The files of a copy. */
typedef struct {
    int root;
    int parent; /* the folder of the last path, or -1 */
    char parent_path[JX_LONGEST_PATH + 1];
} Files;

typedef struct {
    JxWire wire;
    const char *id;
    bool mirrors, is_checked;
    uid_t uid; /* of the files; -1 for ours */
    gid_t gid;
    Files files;
    Manifest manifest;
    /* A new copy starts with the manifest of another, and takes from it what is still as it was
     * sent. So a second job at the same time costs the network no more than the first. */
    Files lender;
    char path[JX_LONGEST_PATH + 1]; /* where a walk is */

    Result *results;
    size_t result_count, received_count;
    Buffer found; /* of Result, during the walk */
    uint64_t result_bytes;
} Copy;

#define FOR_EACH_ITEM(item, copy)                                                      \
    for (Item *item = (copy)->manifest.items; /* NOLINT(bugprone-macro-parentheses) */ \
         (item) < (copy)->manifest.items + (copy)->manifest.count; (item)++)

/* A path as the user knows it. */
static const char *shown(const char *path)
{
    const char *slash = strchr(path, '/');
    bool is_work = strncmp(path, JX_WORK_FOLDER "/", strlen(JX_WORK_FOLDER "/")) == 0;
    return is_work && strchr(slash + 1, '/') ? strchr(slash + 1, '/') + 1 : path;
}

static void forget_parent(Files *files)
{
    if (files->parent >= 0)
        close(files->parent);
    files->parent = -1;
}

/* The folder that holds `path`, or -1. A job may have left links, so none is followed. */
static int open_parent(Files *files, const char *path, const char **name, bool makes)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    size_t length = *name - path;
    if (files->parent >= 0 && !strncmp(files->parent_path, path, length) &&
        !files->parent_path[length])
        return files->parent;
    forget_parent(files);
    char names[JX_LONGEST_PATH + 1], *rest = names;
    snprintf(files->parent_path, length + 1, "%s", path);
    memcpy(names, files->parent_path, length + 1);
    files->parent = dup(files->root);
    for (const char *next; files->parent >= 0 && *(next = strsep(&rest, "/"));) {
        int fd = openat(files->parent, next, FOLDER_FLAGS);
        if (fd < 0 && makes && errno == ENOENT && mkdirat(files->parent, next, 0755) == 0)
            fd = openat(files->parent, next, FOLDER_FLAGS);
        forget_parent(files);
        files->parent = fd;
    }
    return files->parent;
}

static void remove_or_fail(int folder, const char *name, const char *path)
{
    if (remove_tree(folder, name))
        return;
    int cause = errno;
    store_take("-");
    errno = cause;
    fail("an earlier job has spoiled this copy, so run the command again: cannot remove",
         shown(path));
}

static void remove_item(Copy *copy, Item *item)
{
    const char *name;
    int folder =
        item->state == ITEM_PRESENT ? open_parent(&copy->files, item->path, &name, false) : -1;
    if (folder >= 0)
        remove_or_fail(folder, name, item->path);
    item->state = ITEM_ABSENT;
}

/* `visit` gets each name below `folder`, with its path in copy->path, and says whether to go into
 * it. Takes over `folder`. */
typedef bool (*Visitor)(Copy *copy, int folder, const char *name, const struct stat *status);

static void walk(Copy *copy, int folder, size_t length, Visitor visit)
{
    DIR *listing = fdopendir(folder);
    if (!listing)
        fail("cannot read", shown(copy->path));
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        struct stat status;
        if (!strcmp(name, ".") || !strcmp(name, ".."))
            continue;
        errno = ENAMETOOLONG;
        if (length + strlen(name) >= JX_LONGEST_PATH)
            fail("cannot read a file in", shown(copy->path));
        char *end = stpcpy(copy->path + length, name);
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            if (errno != ENOENT)
                fail("cannot read", shown(copy->path));
        } else if (visit(copy, folder, name, &status) && S_ISDIR(status.st_mode)) {
            if ((status.st_mode & S_IRWXU) != S_IRWXU)
                fchmodat(folder, name, (status.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
            stpcpy(end, "/");
            walk(copy, openat(folder, name, FOLDER_FLAGS), end + 1 - copy->path, visit);
        }
    }
    closedir(listing);
}

static void walk_copy(Copy *copy, Visitor visit)
{
    forget_parent(&copy->files);
    FOR_EACH_ITEM(item, copy)
    item->is_listed = false;
    walk(copy, openat(copy->files.root, ".", FOLDER_FLAGS), 0, visit);
}

/* 1. The workspace arrives */

/* Removes whatever is not as the near end sent it. */
static bool check_file(Copy *copy, int folder, const char *name, const struct stat *status)
{
    Item *item = manifest_find(&copy->manifest, copy->path);
    bool has_owner = copy->uid == (uid_t)-1 || status->st_uid == copy->uid;
    if (item && item->far_version == jx_version_of(status) && has_owner)
        return item->is_listed = true;
    remove_or_fail(folder, name, copy->path);
    return false;
}

static void send_state(Copy *copy)
{
    static struct {
        JxStateFrame state;
        char path[JX_LONGEST_PATH + 1];
    } frame;
    frame.state = (JxStateFrame){copy->manifest.listed_at};
    FOR_EACH_ITEM(item, copy)
    {
        if (item->state == ITEM_PRESENT)
            jx_digest_add(frame.state.digests, item->path, item->near_version);
    }
    if (!realpath("files", frame.path))
        fail("cannot find", "the copy");
    jx_wire_write(&copy->wire, JX_FRAME_STATE, &frame, sizeof frame.state + strlen(frame.path));
    jx_wire_flush(&copy->wire);
    /* This is done while the answer travels. Later, what we do not know is the running job's. */
    if (copy->is_checked)
        return;
    copy->is_checked = true;
    walk_copy(copy, check_file);
    FOR_EACH_ITEM(item, copy)
    item->state = item->is_listed ? ITEM_PRESENT : ITEM_MISSING;
}

static void begin(Copy *copy)
{
    JxBeginFrame frame;
    memcpy(&frame, copy->wire.payload, sizeof frame);
    copy->manifest.listed_at = frame.listed_at;
    forget_parent(&copy->files);
    FOR_EACH_ITEM(item, copy)
    item->is_listed = !frame.differs[jx_hash_of_path(item->path) % JX_BUCKETS];
}

static void keep(Copy *copy, const JxEntry *entry)
{
    Item *item = manifest_add(&copy->manifest, entry->path);
    item->is_listed = true;
    if (item->state != ITEM_ABSENT && item->near_version == entry->version)
        return;
    if (!jx_version_is_of_folder(item->far_version) || !jx_version_is_of_folder(entry->version))
        remove_item(copy, item);
    item->state = ITEM_MISSING;
    item->far_version = 0;
}

static void drop_unlisted(Copy *copy)
{
    FOR_EACH_ITEM(item, copy)
    {
        if (!item->is_listed)
            remove_item(copy, item);
    }
    forget_parent(&copy->files);
}

/* Gives a new file's descriptor, 0 for a folder or a link, or -1. */
static int create(int folder, const char *name, const JxEntry *entry)
{
    struct stat status;
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->target, folder, name);
    if (S_ISREG(entry->mode))
        return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    mode_t mode = (entry->mode & ACCESSPERMS) | S_IRWXU;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode))
        return status.st_uid == geteuid() || geteuid() == 0 ? fchmodat(folder, name, mode, 0) : 0;
    return mkdirat(folder, name, mode);
}

/* The content comes from `source`, or for -1 from the wire. Closes `fd`. */
static bool fill(Copy *copy, int fd, const JxEntry *entry, int source)
{
    ssize_t count = 0;
    if (source >= 0 && ioctl(fd, FICLONE, source) != 0) {
        while ((count = sendfile(fd, source, NULL, INT32_MAX)) > 0)
            ;
    }
    if (source >= 0)
        jx_entry_apply(entry, fd);
    return (source < 0 ? jx_wire_receive(&copy->wire, fd, entry) : count == 0) && close(fd) == 0;
}

static void receive(Copy *copy, const JxEntry *entry, int source)
{
    Item *item = manifest_add(&copy->manifest, entry->path);
    item->state = ITEM_ABSENT;
    const char *name;
    int folder = open_parent(&copy->files, item->path, &name, true);
    int fd = folder < 0 ? -1 : create(folder, name, entry);
    if (fd < 0 && errno == EEXIST && remove_tree(folder, name))
        fd = create(folder, name, entry);
    struct stat status;
    if (fd < 0 || (fd > 0 && !fill(copy, fd, entry, source)) ||
        (copy->uid != (uid_t)-1 &&
         fchownat(folder, name, copy->uid, copy->gid, AT_SYMLINK_NOFOLLOW) != 0) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        int cause = errno;
        unlinkat(folder, name, 0);
        if (copy->wire.is_broken)
            return;
        /* A disk that the workspace has filled must not stay so. */
        if (cause == ENOSPC || cause == EDQUOT)
            remove_tree(AT_FDCWD, "files");
        errno = cause;
        fail("cannot write", shown(item->path));
    }
    *item = (Item){entry->version, jx_version_of(&status), item->path, ITEM_PRESENT};
}

static bool lender_has(const Item *item, int folder, const char *name, struct stat *status)
{
    return folder >= 0 && fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           jx_version_of(status) == item->far_version;
}

/* The lender's job may be changing the file, so it is checked again after the copy. */
static void borrow(Copy *copy, Item *item)
{
    const Item wanted = *item;
    const char *name;
    char target[JX_LONGEST_PATH + 1] = "";
    struct stat status;
    int folder = open_parent(&copy->lender, item->path, &name, false);
    if (!lender_has(&wanted, folder, name, &status) ||
        (S_ISLNK(status.st_mode) && readlinkat(folder, name, target, JX_LONGEST_PATH) < 0))
        return;
    int source =
        S_ISREG(status.st_mode) ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (source < 0 && S_ISREG(status.st_mode))
        return;
    JxEntry entry = {item->near_version, jx_nanoseconds(status.st_mtim), status.st_mode, item->path,
                     target};
    receive(copy, &entry, source);
    if (source >= 0)
        close(source);
    if (!lender_has(&wanted, folder, name, &status)) {
        remove_item(copy, item);
        item->state = ITEM_MISSING;
    }
}

static void end_arrival(Copy *copy)
{
    bool is_whole = true;
    FOR_EACH_ITEM(item, copy)
    {
        if (item->state == ITEM_MISSING && copy->lender.root >= 0)
            borrow(copy, item);
        if (item->state != ITEM_MISSING)
            continue;
        jx_wire_write_entry(&copy->wire, JX_FRAME_MISSING, &(JxEntry){.path = item->path});
        item->state = ITEM_ABSENT;
        is_whole = false;
    }
    if (is_whole && !copy->mirrors) {
        if (!manifest_save(&copy->manifest))
            fail("cannot write", "the list of the copy's files");
        store_take(copy->id);
    }
    jx_await_file_clock();
    jx_wire_write(&copy->wire, JX_FRAME_DONE, NULL, 0);
}

/* 2. The results go back */

static bool find_result(Copy *copy, int folder, const char *name, const struct stat *status)
{
    mode_t mode = status->st_mode;
    if ((!copy->mirrors && jx_path_is_in_git(name)) ||
        !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)))
        return false;
    Item *item = manifest_add(&copy->manifest, copy->path);
    item->is_listed = true;
    if (item->state != ITEM_PRESENT || item->far_version != jx_version_of(status)) {
        buffer_append(&copy->found, &(Result){item - copy->manifest.items}, sizeof(Result));
        copy->result_bytes += S_ISREG(mode) ? status->st_size : 0;
    }
    return true;
}

static bool send_result(Copy *copy, const Item *item, struct stat *status)
{
    const char *name;
    int folder = open_parent(&copy->files, item->path, &name, false);
    JxEntry entry = {item->state == ITEM_PRESENT ? item->near_version : 0, .path = item->path};
    if (folder >= 0 && jx_wire_send(&copy->wire, folder, name, entry, status))
        return true;
    if (folder >= 0 && errno == EACCES &&
        fchmodat(folder, name, (status->st_mode & ACCESSPERMS) | S_IRUSR, 0) == 0 &&
        jx_wire_send(&copy->wire, folder, name, entry, status))
        return true;
    if (errno != ENOENT && errno != ENOTDIR)
        fail("cannot read", shown(item->path));
    return false;
}

static void send_results(Copy *copy)
{
    buffer_clear(&copy->found);
    copy->result_bytes = copy->result_count = copy->received_count = 0;
    jx_await_file_clock();
    walk_copy(copy, find_result);
    FOR_EACH_ITEM(item, copy)
    {
        if (item->is_listed || item->state != ITEM_PRESENT || !copy->mirrors)
            continue;
        jx_wire_write_entry(&copy->wire, JX_FRAME_GONE, &(JxEntry){.path = item->path});
        item->state = ITEM_ABSENT;
    }
    jx_wire_write(&copy->wire, JX_FRAME_TOTAL, &copy->result_bytes, sizeof copy->result_bytes);
    copy->results = (Result *)copy->found.memory;
    BUFFER_FOR_EACH(Result, result, &copy->found) {
        struct stat status;
        if (send_result(copy, &copy->manifest.items[result->number], &status))
            copy->results[copy->result_count++] = (Result){result->number, jx_version_of(&status)};
    }
    jx_wire_write(&copy->wire, JX_FRAME_DONE, NULL, 0);
}

/* The two ends agree on these files again, so they need not travel the next time. */
static void note_received(Copy *copy)
{
    const JxWire *wire = &copy->wire;
    for (size_t at = 0;
         at + sizeof(uint64_t) <= wire->length && copy->received_count < copy->result_count;
         at += sizeof(uint64_t)) {
        const Result *result = &copy->results[copy->received_count++];
        Item *item = &copy->manifest.items[result->number];
        *item = (Item){0, result->far_version, item->path, ITEM_PRESENT};
        memcpy(&item->near_version, wire->payload + at, sizeof(uint64_t));
    }
}

/* A mirror may hold secrets, and is of no use to the next job. */
static void leave(Copy *copy)
{
    if (copy->mirrors)
        remove_tree(copy->files.root, JX_WORK_FOLDER);
    manifest_save(&copy->manifest);
}

/* False at the end of the conversation. */
static bool obey(Copy *copy, JxFrameType type)
{
    JxEntry entry;
    if (type == JX_FRAME_ASK)
        send_state(copy);
    else if (type == JX_FRAME_BEGIN && copy->wire.length == sizeof(JxBeginFrame))
        begin(copy);
    else if (type == JX_FRAME_KEEP && jx_wire_entry(&copy->wire, &entry))
        keep(copy, &entry);
    else if (type == JX_FRAME_KEPT)
        drop_unlisted(copy);
    else if (type == JX_FRAME_ENTRY && jx_wire_entry(&copy->wire, &entry))
        receive(copy, &entry, -1);
    else if (type == JX_FRAME_DONE)
        end_arrival(copy);
    else if (type == JX_FRAME_FETCH)
        send_results(copy);
    else if (type == JX_FRAME_RECEIVED)
        note_received(copy);
    else
        return false;
    return true;
}

/* `user` is USER[:GROUP], as the engine takes it. */
static void find_owner(Copy *copy, char *user)
{
    char *group = user, *end;
    strsep(&group, ":");
    if (!*user)
        return;
    uid_t number = strtoul(user, &end, 10);
    copy->uid = *end ? 0 : number;
    copy->gid = 0;
    FILE *accounts = fopen("/etc/passwd", "r");
    for (const struct passwd *each; accounts && (each = fgetpwent(accounts));) {
        if (*end ? !strcmp(each->pw_name, user) : each->pw_uid == number) {
            copy->uid = each->pw_uid;
            copy->gid = each->pw_gid;
            break;
        }
    }
    if (accounts)
        fclose(accounts);
    if (group && *group >= '0' && *group <= '9')
        copy->gid = strtoul(group, NULL, 10);
}

int files_main(char **arguments)
{
    static Copy copy;
    const char *store = arguments[0], *key = arguments[1], *use = arguments[3];
    copy.wire.out = STDOUT_FILENO;
    copy.id = arguments[2];
    copy.mirrors = !strcmp(use, JX_USE_MIRROR);
    copy.uid = -1;
    copy.files.parent = copy.lender.root = copy.lender.parent = -1;
    find_owner(&copy, arguments[4]);
    /* The end of our input follows these, and then what has arrived is noted for the next run. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    umask(0);
    copy.is_checked = !*key;
    if (!*key && chdir(store) != 0)
        fail("cannot enter", store);
    else if (*key && !strcmp(use, JX_USE_RESULTS))
        store_enter_taken(store, key, copy.id);
    else if (*key)
        store_enter_free(store, key);
    if ((mkdir("files", 0755) != 0 && errno != EEXIST) ||
        (copy.files.root = open("files", FOLDER_FLAGS)) < 0)
        fail("cannot make", "the copy");
    manifest_load(&copy.manifest, AT_FDCWD);
    int lender = copy.manifest.count || !strcmp(use, JX_USE_RESULTS) ? -1 : store_open_latest();
    if (lender >= 0) {
        manifest_load(&copy.manifest, lender);
        copy.lender.root = openat(lender, "files", FOLDER_FLAGS);
    }

    if (strcmp(use, JX_USE_RESULTS) != 0)
        send_state(&copy);
    JxFrameType type;
    while (obey(&copy, type = jx_wire_read(&copy.wire)))
        ;
    leave(&copy);
    if (type != JX_FRAME_RELEASE)
        return 1;
    store_release();
    closefrom(STDERR_FILENO + 1); /* and with them the lock */
    jx_wire_write(&copy.wire, JX_FRAME_DONE, NULL, 0);
    return !jx_wire_flush(&copy.wire);
}
