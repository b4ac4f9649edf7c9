/* One job, from its spec to its result, on any target. */
#pragma once

#include "mask/mask.h"
#include "sandbox/sandbox.h"

typedef struct JxJob JxJob;

typedef struct {
    int exit_code;      /* as `jobexec run` returns it */
    const char *reason; /* a masked sentence; NULL when the exit code says it all */
    bool cancelled;
    bool timed_out;
    unsigned attempts;
    gint64 began_ms;     /* by jx_now(), if an earlier process had started it; else 0 */
    gint64 ended_ms;     /* by jx_now(): when its last attempt's clean-up began; or 0 */
    GBytes *output_file; /* what its last attempt wrote to JOBEXEC_OUTPUT, not masked; or NULL */
} JxJobResult;

/* Comes once, after all output. The job is freed when it returns. */
typedef void (*JxJobDone)(const JxJobResult *result, void *data);

/* Takes over the finished `spec`. Its secrets are added to `masker`, which outlives the job and may
 * be shared by many; output and notices are masked before the observer sees them. */
JxJob *jx_job_start(JxTargets *targets, JxSpec *spec, JxMasker *masker, const JxObserver *observer,
                    JxJobDone done, void *data);
/* Just the adding of its secrets, for showing a job without running it. */
void jx_job_mask_secrets(const JxSpec *spec, JxMasker *masker);
/* During the observer's `image`: the image as the engine describes it. */
const json_t *jx_job_image(const JxJob *job);
/* Passes `signal` on, and kills the job after its grace period; a second call kills at once. The
 * exit code is 128+signal. SIGPIPE (the reader left) is sent as the job's stop signal. */
void jx_job_cancel(JxJob *job, int signal);
/* Passes a signal on without ending the job. */
void jx_job_signal(JxJob *job, int signal);
/* Slows the job while its reader is behind. The idle time-out does not count meanwhile. */
void jx_job_pause(JxJob *job, bool paused);
void jx_job_resize(JxJob *job, JxWindow window);
