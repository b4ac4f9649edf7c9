#include "target/docker/container_request.h"

#include "base/request.h"
#include "sandbox/scope.h"
#include "spec/finish.h"
#include "spec/image_config.h"
#include "target/docker/binds.h"
#include "target/docker/container_record.h"
#include "target/docker/labels.h"
#include "target/docker/ownership.h"
#include "target/docker/workspace_mount.h"

bool jx_container_needs_supervisor(const JxSandbox *sandbox)
{
    const JxSandboxRequest *request = &sandbox->request;
    /* An engine that emulates an image of another architecture may still run the supervisor. */
    if (request->use == JX_USE_MANY || request->use == JX_USE_CLEAN_UP || request->has_secrets)
        return true;
    return request->use == JX_USE_JOB && !jx_spec_is_plain(request->spec) &&
           jx_image_is_native(sandbox->image);
}

static void add_labels(const JxDocker *docker, const JxSandbox *sandbox, json_t *request)
{
    const char *kind = sandbox->request.spec->detach ? JX_KIND_DETACHED : JX_KIND_PLAIN;
    if (jx_container_needs_supervisor(sandbox))
        kind = JX_KIND_SUPERVISED;
    json_t *labels = jx_json_ensure_object(request, "Labels");
    json_object_update_new(
        labels, jx_docker_labels(docker, sandbox->request.record, jx_container_is_kept(sandbox)));
    json_object_set(labels, JX_LABEL_IMAGE, jx_json_at(sandbox->image, "Id"));
    json_object_set_new(labels, JX_LABEL_KIND, json_string(kind));
}

bool jx_container_request_complete(JxDocker *docker, JxSandbox *sandbox,
                                   const JxWorkspaceCopy *copy, const JxLease *lease,
                                   json_t *request, GError **error)
{
    const JxSpec *spec = sandbox->request.spec;
    const json_t *own = jx_docker_own_mounts(docker);
    if (!jx_mark_inherited_scopes(error) ||
        (sandbox->travel ? !jx_workspace_copy_mount(copy, own, request, error)
                         : own && !jx_translate_binds(own, request, spec->workspace_source, error)))
        return false;
    if (lease)
        jx_lease_apply(lease, request);
    jx_workspace_trust(spec, sandbox->image, request);
    size_t index;
    if (spec->unbuffers_python &&
        jx_variable_in(jx_json_at(sandbox->image, "Config.Env"), "PYTHONUNBUFFERED", &index) &&
        jx_variable_in(jx_json_at(request, "Env"), "PYTHONUNBUFFERED", &index))
        json_array_remove(jx_json_at(request, "Env"), index);
    if (sandbox->request.use != JX_USE_CLEAN_UP && !sandbox->travel)
        jx_ownership_begin(docker->engine, sandbox, request);
    /* Podman loses the status of a container that it removes by itself. */
    if (!jx_container_needs_supervisor(sandbox))
        jx_json_set(request, "HostConfig.AutoRemove", json_boolean(spec->detach && spec->remove));
    add_labels(docker, sandbox, request);
    return true;
}
