#include "sandbox/observer.h"

static void ignore_output(JxStream stream, const char *bytes, size_t length, void *data)
{
}

static void ignore_notice(const char *text, void *data)
{
}

static void ignore_phase(JxPhase phase, void *data)
{
}

static void ignore_devices(const char *const *names, void *data)
{
}

static void ignore_pull(const struct JxPullProgress *progress, void *data)
{
}

JxObserver jx_observer_complete(const JxObserver *observer)
{
    JxObserver given = observer ? *observer : (JxObserver){0};
    return (JxObserver){
        .output = given.output ? given.output : ignore_output,
        .notice = given.notice ? given.notice : ignore_notice,
        .phase = given.phase ? given.phase : ignore_phase,
        .devices = given.devices ? given.devices : ignore_devices,
        .pull = given.pull ? given.pull : ignore_pull,
        .image = given.image ? given.image : ignore_notice,
    };
}
