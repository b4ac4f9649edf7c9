/* For each load, prints the mean wait by the queue's rule and in strict order, and then the same
 * for the eight-card jobs. Each figure is the mean of twenty streams of 2,000 jobs. */
#include "../unit/queue_simulation.h"

#include <stdio.h>

enum {
    STREAMS = 20,
    JOBS = 2000,
};

int main(void)
{
    static const int loads[] = {35, 45, 60};
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++) {
        Waits mean[2] = {0};
        for (guint32 run = 0; run < 2 * STREAMS; run++) {
            Waits waits = simulate(run / 2, JOBS, loads[i] / 100.0, run % 2);
            mean[run % 2].mean += waits.mean / STREAMS;
            mean[run % 2].of_large += waits.of_large / STREAMS;
        }
        printf("%d %f %f %f %f\n", loads[i], mean[0].mean, mean[1].mean, mean[0].of_large,
               mean[1].of_large);
    }
    return 0;
}
