/* A record lists what a job has made that must be undone. Each change goes to the keeper at once,
 * and to a file in the state folder, so the keeper or a later command can undo the record when its
 * owner has died. A record never holds a secret. docs/architecture.md has the file's format. */
#pragma once

#include "base/json.h"
#include "record/summary.h"

/* The records of one process. */
typedef struct JxRecords JxRecords;

typedef enum {
    JX_TARGET_HOST,
    JX_TARGET_DOCKER,
    JX_TARGET_KUBE,
    JX_TARGET_COUNT,
} JxTargetKind;

/* In the order in which they are undone. */
typedef enum {
    JX_RESOURCE_PROCESSES, /* a sandbox that may be running */
    JX_RESOURCE_SCOPE,     /* the containers and networks that carry the job's scope */
    JX_RESOURCE_CONTAINER, /* one that is not kept */
    JX_RESOURCE_LEASE,
    JX_RESOURCE_FILES,  /* new files in mounted folders, which go back to the caller */
    JX_RESOURCE_FOLDER, /* a scratch folder or file */
    JX_RESOURCE_LOCK,   /* tells other processes that the record is not undone yet */
    JX_RESOURCE_COUNT,
} JxResourceKind;

typedef struct {
    JxResourceKind kind;
    JxTargetKind target; /* which undoes it */
    unsigned sandbox;    /* the number of the sandbox that it belongs to, or 0 */
    json_t *details;     /* an object, in the target's own terms */
    int lock;            /* a descriptor that is released when it is undone, or -1 */
} JxResource;

/* Details that the keeper reads, in a JX_RESOURCE_PROCESSES. */
#define JX_DETAIL_DEADLINE "deadline" /* by jx_now(): the keeper undoes the sandbox then */
#define JX_DETAIL_STARTED "started"   /* true once the sandbox's end can be waited for */
#define JX_DETAIL_DETACHED "detached" /* true if the sandbox runs on without its owner */

typedef struct {
    JxRecords *records; /* NULL for a copy whose changes go nowhere */
    char *id;
    char *owner;          /* see base/owner.h */
    GPtrArray *resources; /* of JxResource */
    unsigned last_sandbox;
    bool is_abandoned; /* its owner has died, or has left it to the keeper */
    bool is_stuck;     /* a target could not be reached to undo a resource */
    struct JxRecordFile *file;
} JxRecord;

/* `keeper` is the path of the jobexec program, or NULL in the keeper itself. */
JxRecords *jx_records_new(const char *keeper);
/* After all of its records. Waits a moment for the state folder. */
void jx_records_free(JxRecords *records);
/* Why the keeper could not be started, or NULL. */
const GError *jx_records_error(const JxRecords *records);
struct JxStateFolder *jx_records_folder(const JxRecords *records);

JxRecord *jx_record_new(JxRecords *records);
/* Frees it. The keeper takes over the resources that are left. Accepts NULL. */
void jx_record_close(JxRecord *record);

/* Takes over `resource.details`, which may be NULL, and copies `resource.lock`. */
JxResource *jx_record_add(JxRecord *record, JxResource resource);
/* The first such resource, or NULL. */
JxResource *jx_record_find(const JxRecord *record, unsigned sandbox, JxResourceKind kind);
/* Takes over `value`. Does nothing for a NULL resource. */
void jx_record_set(JxRecord *record, JxResource *resource, const char *detail, json_t *value);
/* The resource is undone, or needs no undoing. Releases its lock. Accepts NULL. */
void jx_record_drop(JxRecord *record, JxResource *resource);
bool jx_record_is_detached(const JxRecord *record);

/* An abandoned record from its stored form, or NULL if that makes no sense. `locks` (of int, or
 * NULL) are copied to the resources that had one. */
JxRecord *jx_record_decode(JxRecords *records, const json_t *stored, const GArray *locks);
