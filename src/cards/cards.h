/* One vendor's cards on this machine. */
#pragma once

#include "base/json.h"

#define JX_CARD_LIMIT 64
#define JX_ALL_CARDS 0 /* as a number of cards */

#define JX_MODULE_ID "module-"

typedef struct JxVendor JxVendor;

/* Bit N is the card at position N. Positions follow the wiring, so neighbours are adjacent bits. */
typedef guint64 JxCardSet;
#define JX_CARD_BIT(position) ((JxCardSet)1 << (position))

typedef enum {
    JX_CARD_READY,
    JX_CARD_RESETTING,
    JX_CARD_DRAINED, /* see cards/drain.h */
    JX_CARD_BROKEN,
    JX_CARD_SLICED, /* in NVIDIA's MIG mode: only its slices compute, and those are not leased */
} JxCardHealth;

typedef struct {
    int index; /* the number by which people and runtimes know it */
    int position;
    int module, numa_node; /* or -1 */
    char *node;            /* in /dev */
    char *model, *uuid;    /* or NULL */
    char *address;         /* on the PCI bus, or NULL; partitions of one board share it */
    guint64 serial;        /* AMD's unique id, which partitions share too; or 0 */
    int driver_id;         /* AMD's gpu_id */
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
    int shortage;           /* an errno, if the cards could not all be read; else 0 */
    char *other_vendors;    /* see jx_accel_discover(); or NULL */
} JxCards;

/* A process that computes on a card. */
typedef struct {
    int pid;
    JxCardSet card;
} JxComputing;

/* All that differs between vendors. Each has one file, which fills in one of these. */
struct JxVendor {
    const char *name;
    const char *resource;    /* in Kubernetes; also the kind of its CDI devices */
    const char *evidence;    /* where its driver shows the cards */
    const char *particulars; /* the settings that cannot be filled in without seeing the cards */

    /* How a request names its cards in Docker's own words. */
    const char *runtime;
    const char *variable;      /* the list that this runtime reads */
    const char *also_variable; /* a list of modules, read when that is not set; or NULL */
    const char *bus_variable;  /* a list of PCI addresses, read when neither is set; or NULL */
    const char *node_prefix;   /* a card's node is this and a number */
    const char *shared_node;   /* no card can compute without it; or NULL */
    bool all_when_unset;       /* the runtime, or the vendor's images, default to every card */
    bool serves_gpus_flag;

    /* What --accel needs on the engine's side, or NULL; a hook may stand in for its runtime. */
    const char *toolkit, *hook;

    /* Programs that keep the cards open and compute nothing, as /proc/PID/comm cuts their names. */
    const char *const *monitors;
    /* A process that lacks this node only lists the cards or draws on them; or NULL. */
    const char *compute_node;

    /* Adds the cards, and sets the shape. */
    void (*discover)(JxCards *cards);
    /* Reads a card's health again; NULL when it does not change. */
    void (*examine)(JxCard *card);
    /* Asks the driver which processes of any user compute on `set`, and appends a JxComputing for
     * each. Gives the cards for which it got an answer. May be NULL. */
    JxCardSet (*find_computing)(const JxCards *cards, JxCardSet set, GArray *found);
    /* These two add to the body of a container create, and leave alone what it already says. */
    /* The settings that name no card, runtime or device, which is all that a pod needs. `count` may
     * be JX_ALL_CARDS. */
    void (*configure)(json_t *request, unsigned count);
    /* The cards. Where the machine has none, it adds what it can for "every card". */
    void (*attach)(json_t *request, const JxCards *cards, JxCardSet set);
    /* For a request that names exactly these cards in Docker's own words, and keeps them: adds what
     * those words lack. May be NULL. */
    void (*complete)(json_t *request, const JxCards *cards, JxCardSet set);
};

/* Never NULL: a machine without the driver has no cards. This and jx_cards_examine() can block. */
JxCards *jx_cards_discover(const JxVendor *vendor);
JxCards *jx_cards_copy(const JxCards *cards);
void jx_cards_free(JxCards *cards);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxCards, jx_cards_free)
/* For a vendor's discovery. It takes over the card's strings. */
void jx_cards_add(JxCards *cards, JxCard card);
/* Reads every card's health again, and whether it is drained. */
void jx_cards_examine(JxCards *cards);
/* Takes the health from a copy that was examined, and says whether any card's has changed. */
bool jx_cards_copy_health(JxCards *cards, const JxCards *copy);

JxCardSet jx_cards_all(const JxCards *cards);
JxCardSet jx_cards_in_health(const JxCards *cards, JxCardHealth health);
/* Those that a job can get, now or after a reset. */
JxCardSet jx_cards_working(const JxCards *cards);
unsigned jx_card_count(JxCardSet set);

/* The cards that one id names: an index, a range of them ("0-3"), a MIG slice ("0:1"), a UUID, a
 * node, a PCI address, AMD's unique id ("0x..."), or JX_MODULE_ID and a module. */
JxCardSet jx_cards_with_id(const JxCards *cards, const char *id);
/* The same for a list that a container was given. An id of no card may be a spelling that only the
 * vendor's runtime knows, so it stands for every card. A node of no card stands for none. */
JxCardSet jx_cards_named(const JxCards *cards, const char *const *ids);
/* A name for the card's place in the machine, which a reboot does not change. It can name a file.
 */
char *jx_card_place(const JxCards *cards, const JxCard *card);
/* The indices, as text. */
char **jx_cards_ids(const JxCards *cards, JxCardSet set);
/* "habana:0,3" */
char *jx_cards_label(const JxCards *cards, JxCardSet set);
/* "8 habana cards (habana:3 is broken: disabled)", "no habana card" */
char *jx_cards_summary(const JxCards *cards);
