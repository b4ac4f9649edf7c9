/* All that differs between vendors. Each has one file, which fills in one of these. */
#pragma once

#include "cards/cards.h"

struct JxVendor {
    const char *name;
    const char *resource;    /* in Kubernetes; also the kind of its CDI devices */
    const char *evidence;    /* where its driver shows the cards */
    const char *particulars; /* what a request gets that only the cards themselves can tell */

    /* How a request names its cards in Docker's own words. */
    const char *runtime;
    const char *variable;      /* the list that this runtime reads */
    const char *also_variable; /* another that chooses cards, or NULL */
    const char *node_prefix;   /* a card's node is this and a number */
    const char *shared_node;   /* no card can compute without it; or NULL */
    bool all_when_unset;       /* the runtime, or the vendor's images, default to every card */
    bool serves_gpus_flag;

    /* What --accel needs on the engine's side, or NULL; a hook may stand in for its runtime. */
    const char *toolkit, *hook;

    /* Programs that keep the cards open and compute nothing, as /proc/PID/comm cuts their names. */
    const char *const *bystanders;

    /* Adds the cards, and sets the shape. */
    void (*discover)(JxCards *cards);
    /* Reads a card's health again; NULL when it does not change. */
    void (*examine)(JxCard *card);
    /* These two leave alone what the request already says. `count` may be JX_ALL_CARDS. With no
     * `cards` at all, attach() adds what it can for every card of a machine that it cannot see. */
    void (*configure)(json_t *request, unsigned count);
    void (*attach)(json_t *request, const JxCards *cards, JxCardSet set);
};

extern const JxVendor jx_vendor_habana, jx_vendor_nvidia, jx_vendor_neuron, jx_vendor_rocm;
