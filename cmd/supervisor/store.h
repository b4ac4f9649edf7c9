/* The copies of workspaces that this machine keeps between runs.
 *
 *     STORE/KEY/NUMBER/files      the copy; KEY stands for one folder of one client
 *     STORE/KEY/NUMBER/manifest   see manifest.h
 *     STORE/KEY/NUMBER/taken      the id of the command whose results have not been fetched yet
 *
 * A command gets the lowest number that is neither locked nor taken. */
#pragma once

#include <stdbool.h>

/* Says why on stderr, with the text of errno unless that is 0, and exits. */
_Noreturn void fail(const char *what, const char *path);

/* Both lock a copy's folder until we exit, and make it the current one. A `store` of "" is
 * $XDG_CACHE_HOME/jobexec/workspaces. */
void store_enter_free(const char *store, const char *key);
void store_enter_taken(const char *store, const char *key, const char *id);

/* Opens the folder of the same key's copy that was used last; -1 if there is none. */
int store_open_latest(void);

void store_take(const char *id);
void store_release(void);

/* rm -rf that follows no link. False, with errno set, if something stays. */
bool remove_tree(int folder, const char *name);
