#include "keeper/all_targets.h"

#include "proxy/job_socket.h"
#include "target/docker/docker.h"
#include "target/host/host.h"
#include "target/kube/cluster.h"

JxTargets *jx_all_targets(const JxTargetSettings *settings)
{
    JxTargets *targets = jx_targets_new(settings);
    targets->of_kind[JX_TARGET_HOST] = jx_host_target(targets);
    targets->of_kind[JX_TARGET_DOCKER] = jx_docker_target(targets);
    targets->of_kind[JX_TARGET_KUBE] = jx_kube_target(settings);
    targets->job_sockets = jx_job_sockets(targets);
    return targets;
}
