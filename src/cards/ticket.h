/* A job's way from its request to its cards, and its entries in the lock queues. */
#pragma once

#include "cards/holder.h"
#include "cards/need.h"
#include "lockqueue/bell.h"

typedef enum {
    JX_TICKET_NEW,      /* the cards have not been read yet */
    JX_TICKET_BACKLOG,  /* its process has too many earlier jobs among the waiters */
    JX_TICKET_WAITING,  /* among the waiters */
    JX_TICKET_CHOSEN,   /* among the holders too, and in need of a check */
    JX_TICKET_CHECKING, /* that check runs */
    JX_TICKET_GRANTED,
    JX_TICKET_FAILED,
} JxTicketState;

typedef struct {
    JxTicketState state;
    JxNeed need;
    JxTerms terms;
    json_t *description; /* what its entries say besides its cards and its terms */
    char **within;       /* the keys of the jobs around it */
    bool has_own_caller; /* it is not one of our process's own jobs, so it has no backlog */
    gint64 started_ms, wait_ms;
    JxCallback chosen; /* see JxCardRequest */
    void *chosen_data;

    const JxCards *cards;
    JxLock *waiter, *holder;
    JxBell *bell;
    unsigned overtakers;
    JxCardSet set;
    JxCardSet assumed; /* the choice of `set` stands only if all of these cards are usable */
    JxCardSet unheld;  /* the part of `set` on which no job was running */
    char *awaited;     /* what the job has been told that it waits for, or NULL */
    GError *error;

    struct JxLeaseQueue *queue; /* NULL unless it is pending */
    /* `awaited` has changed, or it is granted, or it has failed. This must not free it. */
    JxCallback changed;
    void *data;
} JxTicket;

/* Fills in a new ticket whose need has been read. `request->pipeline` must be set. */
void jx_ticket_describe(JxTicket *ticket, const JxCardRequest *request);
/* Once it has left the waiters and the holders. */
void jx_ticket_clear(JxTicket *ticket);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxTicket, jx_ticket_clear)

/* Finds its parent among the holders, and resolves its need. */
bool jx_ticket_admit(JxTicket *ticket, const JxCards *cards, const GPtrArray *holders,
                     GError **error);
/* The record of its entry among the waiters, and of that among the holders. */
json_t *jx_ticket_waiter_record(const JxTicket *ticket);
json_t *jx_ticket_holder_record(const JxTicket *ticket);

/* Sets `awaited`: "2 habana cards: habana:0,1 held by ...; behind ..., which waits for 8 habana
 * cards". `foreign` are the holders with no lease, and `waiters` are sorted. */
void jx_ticket_explain_wait(JxTicket *ticket, const GPtrArray *holders, const GPtrArray *foreign,
                            const GPtrArray *waiters);
