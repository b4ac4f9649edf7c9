/* A job's claim on cards: a lease for --accel, or a note that it holds the cards that it named in
 * Docker's own words. */
#pragma once

#include "cards/broker.h"
#include "spec/spec.h"

typedef struct JxClaim JxClaim;

/* Never called from inside jx_claim_start(); `settled` may free the claim. */
typedef struct {
    /* It has to wait; the sentence says for what, and who holds it. */
    void (*waiting)(const char *text, void *data);
    /* Something else that the user should know, such as a broken card that was left out. */
    void (*notice)(const char *text, void *data);
    /* Once: the cards are ours, or (with an error) never will be. */
    void (*settled)(const GError *error, void *data);
} JxClaimEvents;

/* NULL when the job uses no cards. `spec` outlives the claim. */
JxClaim *jx_claim_start(JxBroker *broker, const JxSpec *spec, const JxClaimEvents *events,
                        void *data);
/* Adds the vendor's settings and the claim's labels to a create request. */
void jx_claim_apply(const JxClaim *claim, json_t *request);
/* The cards, such as "habana:3". */
const char *const *jx_claim_devices(const JxClaim *claim);
/* The descriptors (of int) that hold the claim. It lasts until every copy of them is closed, which
 * is how a guardian keeps it for a container that outlives us. */
const GArray *jx_claim_descriptors(const JxClaim *claim);
/* Leaves the queue, or closes our descriptors. Accepts NULL. */
void jx_claim_free(JxClaim *claim);

/* For --dry-run: applies the settings for cards that the job could get, and takes no lease.
 * Every card can be asked for where there is none: a notice in the spec then says what is missing.
 */
bool jx_claim_preview(const JxSpec *spec, json_t *request, GError **error);
/* Fails if this machine could never give the job its cards. */
bool jx_claim_check(const JxSpec *spec, GError **error);
