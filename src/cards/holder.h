/* A job, container or process that holds cards; or a waiter, which is a job that waits for some. */
#pragma once

#include "cards/terms.h"
#include "lockqueue/lock_queue.h"

/* Each vendor has two lock queues, the holders and the waiters, whose names start with this. */
#define JX_CARD_QUEUES "cards-"

/* In characters. Three such texts and a machine's cards fit in a lock queue's record. */
#define JX_HOLDER_TEXT_LIMIT 160
/* A running job looks this often whether its entry, and its cards, are still its own. */
#define JX_HOLDER_CHECK_MS 2000

typedef enum {
    JX_HOLDER_JOB,       /* an entry in a lock queue */
    JX_HOLDER_CONTAINER, /* known only to the engine */
    JX_HOLDER_PROCESS,   /* it has a card's node open */
} JxHolderKind;

/* What the engine has said of a container. */
typedef enum {
    JX_SIGHTED_RUNNING,
    JX_SIGHTED_STARTING, /* a client with another runtime folder has just created it */
    JX_SIGHTED_UNCLEAR,  /* it runs, but its inspection failed, so it may have any card */
} JxSighting;

typedef struct {
    JxHolderKind kind;
    JxSighting sighting;
    JxSelection selection;
    char *title;              /* safe to print */
    char *command, *pipeline; /* the same, or NULL: see cards/description.h */
    gint64 since_us;          /* as g_get_real_time(), or 0 */
    int pid;                  /* or 0 */
    uid_t user;               /* a job's */
    char *entry;          /* the id of a job's entry, which a container has in a label; or NULL */
    char *waited_as;      /* the id of the job's entry among the waiters, or NULL */
    char *container;      /* the id of a container, or of a job's where it is known; or NULL */
    bool ends_with_lease; /* of a container: with its entry gone, it is about to stop */
    bool suspended;       /* of a waiter: its process does not answer */
    bool is_asleep;       /* of a waiter: see cards/sleeper.h */
    JxTerms terms;        /* a job's */
    char *link;           /* a process's descriptor, in /proc */
} JxHolder;

/* Text from anybody, cut short and safe to print. NULL for NULL. */
char *jx_holder_text(const char *text);

void jx_holder_free(JxHolder *holder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxHolder, jx_holder_free)
/* An empty array that owns its holders. */
GPtrArray *jx_holders_new(void);
JxCardSet jx_holders_cards(const GPtrArray *holders, const JxCards *cards);
/* The holder with this entry, or NULL. */
JxHolder *jx_holders_find(const GPtrArray *holders, const char *entry);
/* The first holder with this JxTerms.key, or NULL. */
JxHolder *jx_holders_find_key(const GPtrArray *holders, const char *key);
/* Whether one of the jobs belongs to the same process as `job`. */
bool jx_holders_have_process(const GPtrArray *jobs, const JxHolder *job);

/* Whether the process that took a job's lease has ended, as after -d and for a reservation. */
bool jx_holder_is_detached(const JxHolder *job);

/* "train (user ada, pid 4711)", "container web", "process 4711 (python3)" */
char *jx_holder_describe(const JxHolder *holder);
/* The name or number of a job's user; NULL for other kinds. */
char *jx_holder_user(const JxHolder *holder);
/* "3m12s"; NULL when it is not known. */
char *jx_holder_age(const JxHolder *holder);
/* These two append clauses, which semicolons part. "habana:0,1 held by ... for 3m", for each holder
 * of one of the `wanted` cards: */
void jx_holders_describe(GString *text, const GPtrArray *holders, const JxCards *cards,
                         JxCardSet wanted);
/* "behind ..., which waits for 8 habana cards", about the waiters that are `ahead` of a job. */
void jx_waiters_describe(GString *text, const GPtrArray *ahead);

JxLockQueue *jx_holders_open(const JxVendor *vendor, GError **error);
JxLockQueue *jx_waiters_open(const JxVendor *vendor, GError **error);
/* For a job of this process in one of those two queues. `description` is from jx_job_description().
 * `waited_as` may be NULL. */
json_t *jx_holder_record(const JxSelection *selection, const JxTerms *terms,
                         const json_t *description, const char *waited_as);
/* NULL for an entry that makes no sense. */
JxHolder *jx_holder_of_entry(const JxLockEntry *entry);
/* A whole lock queue, in order. */
GPtrArray *jx_holders_read(JxLockQueue *queue, GError **error);
/* More exact than `suspended` after jx_holder_of_entry(), which does not look at a bell. */
bool jx_waiter_is_suspended(const JxHolder *waiter);
/* Whether `waiter` has its cards already, and is about to leave the queue. */
bool jx_waiter_is_served(const GPtrArray *holders, const JxHolder *waiter);
