/* One vendor's cards on this machine. */
#pragma once

#include "base/json.h"

#define JX_CARD_LIMIT 64
#define JX_ALL_CARDS 0 /* as a number of cards */

typedef struct JxVendor JxVendor;

/* Bit N is the card at position N. Positions follow the wiring, so neighbours are adjacent bits. */
typedef guint64 JxCardSet;
#define JX_CARD_BIT(position) ((JxCardSet)1 << (position))

typedef enum {
    JX_CARD_READY,
    JX_CARD_RESETTING,
    JX_CARD_BROKEN,
} JxCardHealth;

typedef struct {
    int index; /* the number by which people and runtimes know it */
    int position;
    int module, numa_node; /* or -1 */
    char *node;            /* in /dev */
    char *model, *uuid;    /* or NULL */
    JxCardHealth health;
    char *status; /* why it is not ready, or NULL */
} JxCard;

/* Which cards can work together. */
typedef enum {
    JX_SHAPE_ANY,
    JX_SHAPE_ROW,     /* neighbours */
    JX_SHAPE_ALIGNED, /* neighbours, from a position that is a multiple of their number */
} JxCardShape;

typedef struct {
    const JxVendor *vendor;
    JxCard card[JX_CARD_LIMIT]; /* by rising index */
    unsigned count;
    JxCardShape shape;
    unsigned aligned_sizes; /* for JX_SHAPE_ALIGNED: the sum of the powers of two that work */
    char *other_vendors;    /* see jx_accel_discover(); or NULL */
} JxCards;

/* All that differs between vendors. Each has one file, which fills in one of these. */
struct JxVendor {
    const char *name;
    const char *resource;    /* in Kubernetes; also the kind of its CDI devices */
    const char *evidence;    /* where its driver shows the cards */
    const char *particulars; /* the settings that cannot be filled in without seeing the cards */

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
    const char *const *monitors;

    /* Adds the cards, and sets the shape. */
    void (*discover)(JxCards *cards);
    /* Reads a card's health again; NULL when it does not change. */
    void (*examine)(JxCard *card);
    /* These two add to the body of a container create, and leave alone what it already says. */
    /* The settings that name no card, runtime or device, which is all that a pod needs. `count` may
     * be JX_ALL_CARDS. */
    void (*configure)(json_t *request, unsigned count);
    /* The cards. Where the machine has none, it adds what it can for "every card". */
    void (*attach)(json_t *request, const JxCards *cards, JxCardSet set);
};

/* Never NULL: a machine without the driver has no cards. This and jx_cards_examine() can block. */
JxCards *jx_cards_discover(const JxVendor *vendor);
JxCards *jx_cards_copy(const JxCards *cards);
void jx_cards_free(JxCards *cards);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxCards, jx_cards_free)
/* For a vendor's discovery. It takes over the card's strings. */
void jx_cards_add(JxCards *cards, JxCard card);
/* Reads every card's health again. */
void jx_cards_examine(JxCards *cards);
/* Takes the health from a copy that was examined, and says whether any card's has changed. */
bool jx_cards_copy_health(JxCards *cards, const JxCards *copy);

JxCardSet jx_cards_all(const JxCards *cards);
JxCardSet jx_cards_in_health(const JxCards *cards, JxCardHealth health);
/* Those that are not broken. */
JxCardSet jx_cards_working(const JxCards *cards);
unsigned jx_card_count(JxCardSet set);

/* The cards that `ids` name: by index, UUID or node. An id of no card is left out. */
JxCardSet jx_cards_named(const JxCards *cards, const char *const *ids);
/* The indices, as text. */
char **jx_cards_ids(const JxCards *cards, JxCardSet set);
/* "habana:0,3" */
char *jx_cards_label(const JxCards *cards, JxCardSet set);
/* "8 habana cards (habana:3 is broken: disabled)", "no habana card" */
char *jx_cards_summary(const JxCards *cards);
