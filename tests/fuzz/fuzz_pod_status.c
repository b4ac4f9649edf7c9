/* A pod as the API gives it. Only a container that ran can be a success. */
#include "target/kube/pod_status.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *pod = json_loadb(size ? (const char *)data : "", size, 0, NULL);
    g_auto(JxPodStatus) status = jx_pod_status(pod, size % 2);
    g_assert(status.stage != JX_POD_ENDED || status.ran || (status.exit_code && status.reason));
    return 0;
}
