/* Reads /sys, /proc and /dev below JOBEXEC_SYSROOT. Paths are given without that prefix. */
#pragma once

#include "base/error.h"

/* With no slash at its end; "" when it is not set. */
char *jx_sysroot(void);
char *jx_sysroot_path(const char *path);
/* "" for the kernel's own sysfs. For a tree of ordinary files, a name that is the same by whichever
 * link or mount it is reached. */
char *jx_sysroot_simulation(void);

bool jx_sysroot_has(const char *path);
/* The file `name` in `folder` with no blanks around it, or NULL. */
char *jx_sysroot_text(const char *folder, const char *name);
/* -1 when the file is missing or holds no number. */
int jx_sysroot_number(const char *folder, const char *name);
/* The names in a folder, sorted; none when it is missing. */
char **jx_sysroot_list(const char *folder);
/* Those three take a file that they cannot open for a missing one. This gives the errno, if one of
 * them has lacked descriptors or memory on this thread since the last call; else 0. */
int jx_sysroot_take_shortage(void);
/* The folder of a PCI device, with its "vendor" and "numa_node". */
char *jx_sysroot_pci_folder(const char *address);

/* A process's "cmdline" or "environ", below `root`. Empty if we may not read it. */
char **jx_process_strings(const char *root, int pid, const char *name);

/* N when `text` is `prefix` and then the number N; else -1. Accepts a NULL text. */
int jx_number_after(const char *text, const char *prefix);
/* The rest of the line that starts with `key`, with no blanks around it; or NULL. */
char *jx_line_value(const char *lines, const char *key);
