/* Concurrency groups, which hold across all processes of the machine.
 *
 * The members of a group stand in a lock queue in order of arrival, and the first holds the group.
 * No process signals another: each member reads the entries behind its own, and sees from them
 * whether it has to give way. */
#pragma once

#include "base/error.h"
#include "base/loop.h"

/* The groups of one repository, as this process takes part in them. */
typedef struct JxConcurrencyGroups JxConcurrencyGroups;
/* A run or a job of ours in one group. */
typedef struct JxMember JxMember;

typedef struct {
    const char *group;
    const char *title; /* who we are, for the other members; every user can read it */
    bool cancel_in_progress;
    bool queues; /* `queue: max`: a newcomer waits behind us instead of taking our place */
} JxConcurrency;

typedef enum {
    JX_MEMBER_WAITING,
    JX_MEMBER_HOLDS,
    JX_MEMBER_REVOKED, /* it holds the group, but a newcomer cancels it: stop, then leave */
    JX_MEMBER_DROPPED, /* it never held the group, and never will */
} JxMemberState;

JxConcurrencyGroups *jx_concurrency_groups_new(const char *repository);
/* After all of its members. Accepts NULL. */
void jx_concurrency_groups_free(JxConcurrencyGroups *groups);

/* Comes from the loop when a member's state has changed since it joined. It may clear any member.
 */
typedef void (*JxMemberChanged)(JxMember *member, void *owner, void *data);
/* Before any member joins. */
void jx_concurrency_groups_watch(JxConcurrencyGroups *groups, JxMemberChanged changed, void *data);

JxMember *jx_member_join(JxConcurrencyGroups *groups, const JxConcurrency *concurrency, void *owner,
                         GError **error);
JxMemberState jx_member_state(const JxMember *member);
/* A sentence: for whom it waits, or why it has to give way. NULL for JX_MEMBER_HOLDS. */
const char *jx_member_reason(const JxMember *member);
/* Names ignore case. Accepts NULL. */
bool jx_member_is_in(const JxMember *member, const char *group);
/* Leaves the group, and sets *member to NULL. */
void jx_member_clear(JxMember **member);
