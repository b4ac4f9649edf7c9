/* Private to this folder: what the options have said so far, and the functions of the table. */
#pragma once

#include "base/request.h"
#include "seccomp/seccomp.h"
#include "spec/options.h"

/* Each jx_spec_copy() starts a new layer, whose options override those of the layers below. */
typedef struct {
    const JxOption *option;
    char *value; /* a GRefString */
    unsigned layer;
} JxGivenOption;

typedef enum {
    JX_MOUNT_BIND_TEXT, /* -v SOURCE:TARGET */
    JX_MOUNT_ANONYMOUS, /* -v TARGET */
    JX_MOUNT_OBJECT,    /* --mount */
    JX_MOUNT_TMPFS,
} JxMountKind;

/* A GRcBox, shared by copies of a spec and never changed. */
typedef struct {
    JxMountKind kind;
    char *host_path; /* or NULL */
    char *target;    /* clean */
    bool read_only;
    json_t *value; /* as the request has it */
    unsigned layer;
} JxMount;

typedef struct JxDraft {
    bool lint;
    unsigned layer;
    char *folder;         /* the current directory with no symlink in it; a GRefString, or NULL */
    GArray *given;        /* of JxGivenOption, in order */
    GPtrArray *mounts;    /* of JxMount */
    json_t *variables;    /* NAME -> its entry in Env */
    json_t *named_by_env; /* the NAMEs that -e gave in this layer, which no file may change */
    JxSeccompCache **profiles; /* a GRcBox: all copies of a spec compile a profile once */
} JxDraft;

/* spec.c. The last time that the option was given, or NULL. */
const JxGivenOption *jx_draft_last(const JxSpec *spec, const char *name);
/* Its values, ending with NULL: all of them, or those of the last layer that has any. Free the
 * list alone. */
const char **jx_draft_values(const JxSpec *spec, const char *name);
const char **jx_draft_top_values(const JxSpec *spec, const char *name);
/* `name` was given, and no later layer has given `rival`. */
bool jx_draft_prevails(const JxSpec *spec, const char *name, const char *rival);

/* options.c */
bool jx_option_is_for_cluster(const JxOption *option);

/* values.c */
bool jx_invalid(GError **error, const char *value, const char *expected);
bool jx_read_integer(const char *text, gint64 lowest, gint64 highest, gint64 *number,
                     GError **error);
bool jx_is_one_of(const char *word, const char *choices); /* "a|b|c" */
/* One record of comma-separated fields, where double quotes hold a comma. */
char **jx_split_fields(const char *text, GError **error);
/* Cuts `text` at the first `separator` and gives what follows it, or NULL if there is none. */
char *jx_cut(char *text, char separator);

/* Each is a JxOptionSetter. */
#define JX_SETTER(name) \
    bool name(JxSpec *spec, const JxOption *option, const char *value, GError **error)
/* values.c: into the request, at the option's path */
JX_SETTER(jx_set_text);
JX_SETTER(jx_set_choice); /* the choices are the name of the flag's value */
JX_SETTER(jx_set_switch);
JX_SETTER(jx_set_integer);
JX_SETTER(jx_set_size);
JX_SETTER(jx_set_nanoseconds);
JX_SETTER(jx_add_text);
JX_SETTER(jx_add_pair);
/* values.c: into the option's field */
JX_SETTER(jx_keep_text);
JX_SETTER(jx_keep_switch);
JX_SETTER(jx_keep_milliseconds);
JX_SETTER(jx_keep_item);
/* process.c */
bool jx_spec_name_image(JxSpec *spec, const char *image, GError **error);
JX_SETTER(jx_set_image);
JX_SETTER(jx_set_name);
JX_SETTER(jx_set_pull);
JX_SETTER(jx_set_retries);
JX_SETTER(jx_set_entrypoint);
JX_SETTER(jx_set_restart);
JX_SETTER(jx_set_stop_signal);
JX_SETTER(jx_set_stop_timeout);
JX_SETTER(jx_set_health_command);
JX_SETTER(jx_set_cluster);
/* variables.c */
JX_SETTER(jx_add_variable);
JX_SETTER(jx_add_variable_file);
JX_SETTER(jx_add_secret);
JX_SETTER(jx_add_secret_file);
void jx_finish_variables(JxSpec *spec);
/* resources.c */
JX_SETTER(jx_set_accel);
JX_SETTER(jx_keep_card_count);
JX_SETTER(jx_set_priority);
bool jx_finish_cards(JxSpec *spec, GError **error);
JX_SETTER(jx_check_gpus);
JX_SETTER(jx_add_device);
JX_SETTER(jx_add_device_rule);
JX_SETTER(jx_set_cpus);
JX_SETTER(jx_set_swap);
JX_SETTER(jx_add_ulimit);
void jx_finish_devices(JxSpec *spec);
/* security.c */
JX_SETTER(jx_add_security_option);
JX_SETTER(jx_set_namespace);
JX_SETTER(jx_add_sysctl);
JX_SETTER(jx_check_calls);
bool jx_finish_seccomp(JxSpec *spec, GError **error);
/* network.c */
JX_SETTER(jx_check_network);
JX_SETTER(jx_add_published_port);
JX_SETTER(jx_add_exposed_port);
JX_SETTER(jx_add_host);
JX_SETTER(jx_add_address);
bool jx_finish_networks(JxSpec *spec, GError **error);
/* mounts.c */
JX_SETTER(jx_add_volume);
JX_SETTER(jx_add_mount);
JX_SETTER(jx_add_tmpfs);
void jx_mount_release(void *mount);
/* The clean form of a path in the container, or NULL if nothing can be mounted there. */
char *jx_mount_target(const char *path, GError **error);
void jx_finish_mounts(JxSpec *spec);
/* workspace.c */
JX_SETTER(jx_check_workspace);
bool jx_finish_workspace(JxSpec *spec, GError **error);
