/* Containers can hold cards with no entry in a lock queue: one that `docker run` started, one whose
 * client and keeper were both killed, a kept one that was started again. Only their engine knows
 * them, so the leases ask it through a JxContainerSource. */
#pragma once

#include "cards/holder.h"

/* The labels by which a container of ours names its cards. */
#define JX_LABEL_CARDS "jobexec.cards" /* as jx_selection_encode() writes them, or JX_NO_CARDS */
#define JX_NO_CARDS "none"
/* The id of its job's entry among the holders. Earlier releases read it under this name. */
#define JX_LABEL_CARDS_ENTRY "jobexec.cards.seat"
/* jx_runtime_folder_identity() of the folder that has that entry. */
#define JX_LABEL_CARDS_FOLDER "jobexec.cards.folder"
/* jx_sysroot_simulation(): simulated cards are neither the machine's nor another tree's. */
#define JX_LABEL_CARDS_TREE "jobexec.cards.tree"

/* Labels a create request. `holder` may be NULL. */
void jx_request_label_cards(json_t *request, const JxSelection *selection, const JxLock *holder);
/* Whether a create request, or a container's Config, is a monitor's: it sees every card for as
 * long as the machine is up, and computes nothing. */
bool jx_request_is_monitor(const json_t *config);

/* A question to the engine. It lives in a slot, like the sources of base/loop.h: the slot is NULL
 * again when the callback runs, which is never from inside the call that asks. */
typedef struct JxContainerQuery JxContainerQuery;

/* `holders` (of JxHolder; NULL with an error) has every vendor's. The callback may take from it. */
typedef void (*JxContainersScanned)(GPtrArray *holders, const GError *error, void *data);

typedef struct {
    /* Finds the running containers that have cards, and misses none that is just being started or
     * restarted on one of the `wanted` cards. `cards` outlives the query, and may be NULL if
     * `wanted` is 0. */
    void (*scan)(JxContainerQuery **slot, void *self, const JxCards *cards, JxCardSet wanted,
                 JxContainersScanned scanned, void *data);
    /* Calls back when the container has stopped, or can no longer be watched. */
    void (*watch)(JxContainerQuery **slot, void *self, const char *container, JxCallback stopped,
                  void *data);
    /* Does nothing to an empty slot. */
    void (*cancel)(JxContainerQuery **slot);
    void *self;
} JxContainerSource;
