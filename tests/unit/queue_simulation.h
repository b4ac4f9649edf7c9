/* Runs a stream of jobs through the real rule of cards/queue_rule.h, in simulated time. */
#pragma once

#include "cards/queue_rule.h"
#include "cards/waiters.h"

#include <math.h>

typedef struct {
    double mean, of_large; /* in median run times; the second is that of the eight-card jobs */
} Waits;

static JxCards *new_machine(JxCardShape shape, int count)
{
    JxCards *cards = g_new(JxCards, 1);
    *cards = (JxCards){.vendor = &jx_vendor_nvidia, .shape = shape, .aligned_sizes = 15};
    for (int i = 0; i < count; i++)
        jx_cards_add(cards, (JxCard){i, i, .node = g_strdup_printf("/dev/card%d", i)});
    return cards;
}

static JxHolder *new_waiter(unsigned number, unsigned count)
{
    return g_memdup2(&(JxHolder){.selection = {&jx_vendor_nvidia, count},
                                 .entry = g_strdup_printf("%06u", number)},
                     sizeof(JxHolder));
}

/* Moves the waiters that are served to the holders. Strict order shows the rule only the first. */
static void serve(const JxCards *cards, GPtrArray *holders, GPtrArray *waiters, bool is_strict)
{
    for (guint before = G_MAXUINT; waiters->len < before;) {
        before = waiters->len;
        jx_queue_sort(waiters, holders);
        g_autoptr(GPtrArray) front = g_ptr_array_new();
        for (guint i = 0; i < MIN(waiters->len, is_strict ? 1 : JX_WAITERS_SEEN); i++)
            g_ptr_array_add(front, waiters->pdata[i]);
        JxSupply supply = {cards, holders, jx_cards_all(cards), jx_holders_cards(holders, cards)};
        g_autoptr(GArray) turns = jx_queue_deal(&supply, front);
        for (guint i = turns->len; i-- > 0;) {
            const JxTurn *turn = &g_array_index(turns, JxTurn, i);
            if (turn->kind != JX_TURN_SERVED)
                continue;
            JxHolder *job = g_ptr_array_steal_index(waiters, i);
            g_ptr_array_add(turn->passed, NULL);
            job->terms.passed = g_strdupv((char **)turn->passed->pdata);
            jx_selection_clear(&job->selection);
            job->selection = jx_selection_of_set(cards, turn->cards);
            g_ptr_array_add(holders, job);
        }
    }
}

typedef struct {
    unsigned count;
    double arrival, length, start;
} SimulatedJob;

/* 70% want one of eight cards, 15% two, 10% four and 5% all. Run times are log-normal. */
static SimulatedJob *draw_jobs(guint32 seed, unsigned total, double load)
{
    const double sigma = 1.3, mean_work = 1.8 * exp(sigma * sigma / 2);
    g_autoptr(GRand) chance = g_rand_new_with_seed(seed);
    SimulatedJob *jobs = g_new(SimulatedJob, total);
    double now = 0;
    for (unsigned i = 0; i < total; i++) {
        now -= log(1 - g_rand_double(chance)) * mean_work / (8 * load);
        double radius = sqrt(-2 * log(1 - g_rand_double(chance)));
        double normal = radius * cos(2 * G_PI * g_rand_double(chance));
        int percent = g_rand_int_range(chance, 0, 100);
        unsigned count = 1U << ((percent >= 70) + (percent >= 85) + (percent >= 95));
        jobs[i] = (SimulatedJob){count, now, exp(sigma * normal), -1};
    }
    return jobs;
}

static Waits simulate(guint32 seed, unsigned total, double load, bool is_strict)
{
    g_autoptr(JxCards) cards = new_machine(JX_SHAPE_ANY, 8);
    g_autoptr(GPtrArray) holders = jx_holders_new();
    g_autoptr(GPtrArray) waiters = jx_holders_new();
    g_autofree SimulatedJob *jobs = draw_jobs(seed, total, load);
    double now = 0;
    for (unsigned arrived = 0; arrived < total || holders->len;) {
        double next = arrived < total ? jobs[arrived].arrival : INFINITY;
        JxHolder *ending = NULL;
        for (guint i = 0; i < holders->len; i++) {
            SimulatedJob *job = &jobs[((JxHolder *)holders->pdata[i])->pid];
            job->start = job->start < 0 ? now : job->start;
            ending = job->start + job->length < next ? holders->pdata[i] : ending;
            next = MIN(next, job->start + job->length);
        }
        now = next;
        if (ending) {
            g_ptr_array_remove(holders, ending);
        } else {
            JxHolder *waiter = new_waiter(arrived, jobs[arrived].count);
            waiter->pid = (int)arrived++;
            g_ptr_array_add(waiters, waiter);
        }
        serve(cards, holders, waiters, is_strict);
    }
    g_assert(!waiters->len);
    Waits sum = {0};
    unsigned large = 0;
    for (const SimulatedJob *job = jobs; job < jobs + total; job++) {
        sum.mean += job->start - job->arrival;
        sum.of_large += job->count == 8 ? job->start - job->arrival : 0;
        large += job->count == 8;
    }
    return (Waits){sum.mean / total, sum.of_large / large};
}
