/* One process's part in the queue for one vendor's cards. */
#pragma once

#include "cards/containers.h"
#include "cards/ticket.h"

typedef struct JxLeaseQueue JxLeaseQueue;

/* `containers` may be NULL. */
JxLeaseQueue *jx_lease_queue_new(const JxVendor *vendor, const JxContainerSource *containers);
/* After its tickets, whose `cards` it owns. */
void jx_lease_queue_free(JxLeaseQueue *queue);

/* The ticket stays until it is granted or has failed. */
void jx_lease_queue_add(JxLeaseQueue *queue, JxTicket *ticket);
/* Takes it out of its queue, if it is in one. Its entry among the holders stays. */
void jx_lease_queue_remove(JxTicket *ticket);
