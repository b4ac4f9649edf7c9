/* While jobs wait for one vendor's cards, keeps track of what no lock queue shows: the cards'
 * health, and their foreign holders, which are containers and processes with no lease. Foreign
 * holders are looked for only by a check, and are then watched until they go.
 *
 * A read of /sys or /proc can block, so each is done on a worker's thread. */
#pragma once

#include "cards/containers.h"

typedef struct JxCardWatch JxCardWatch;

/* Each may stop the watch, but not free it. */
typedef struct {
    /* One of the getters below has a new answer. */
    JxCallback changed;
    /* A check has ended. `usable` are the cards that were ready and had no foreign holder. */
    void (*checked)(JxCardSet usable, void *data);
    /* The engine or the machine could not be asked. The callback must stop the watch. It may come
     * from inside jx_card_watch_check(). */
    void (*failed)(const GError *error, void *data);
} JxCardWatchEvents;

/* `containers` may be NULL. */
JxCardWatch *jx_card_watch_new(const JxVendor *vendor, const JxContainerSource *containers,
                               const JxCardWatchEvents *events, void *data);
void jx_card_watch_free(JxCardWatch *watch);

/* Does nothing to a watch that runs. */
void jx_card_watch_start(JxCardWatch *watch);
/* Cancels a check, and forgets the foreign holders. */
void jx_card_watch_stop(JxCardWatch *watch);

/* NULL until they have been read after the start. The result lasts as long as the watch. */
const JxCards *jx_card_watch_cards(const JxCardWatch *watch);
/* Whether a read of /sys or /proc has been blocked for some seconds. */
bool jx_card_watch_is_stalled(const JxCardWatch *watch);

/* The rest needs the cards to have been read. */

/* The cards that are ready and have no foreign holder. A process on one that is `in_use` by a job
 * is taken for a part of that job. */
JxCardSet jx_card_watch_usable(const JxCardWatch *watch, JxCardSet in_use);
/* The foreign holders; free the array alone. */
GPtrArray *jx_card_watch_holders(const JxCardWatch *watch);
/* Looks for foreign holders, and reads the health again. `holders` is the lock queue of the leases,
 * in which our own jobs have just taken the `chosen` cards, which were idle. False while another
 * check runs. */
bool jx_card_watch_check(JxCardWatch *watch, JxLockQueue *holders, JxCardSet chosen);
