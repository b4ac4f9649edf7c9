#include "workflow/run/event.h"

#include "base/files.h"
#include "base/json.h"

#include <string.h>

bool jx_event_is_pull_request(const char *event)
{
    return g_str_has_prefix(event, "pull_request");
}

const char *jx_event_choose(const JxWorkflow *workflow, const char *wanted, GError **error)
{
    if (!wanted)
        return jx_workflow_has_event(workflow, "workflow_dispatch")
                   ? "workflow_dispatch"
                   : jx_workflow_event(workflow, 0);
    if (jx_workflow_has_event(workflow, wanted))
        return wanted;
    g_autoptr(GString) listed = g_string_new(NULL);
    for (size_t i = 0; jx_workflow_event(workflow, i); i++)
        g_string_append_printf(listed, "%s%s", i ? ", " : "", jx_workflow_event(workflow, i));
    jx_fail_at(error, jx_yaml_key(workflow->root, "on")->at,
               "this workflow does not run on '%s'; give --event one of: %s", wanted, listed->str);
    return NULL;
}

static json_t *owner_of(const char *repository)
{
    return json_stringn(repository, strcspn(repository, "/"));
}

static json_t *describe_repository(const JxProject *project)
{
    return json_pack("{s:s, s:s, s:{s:o, s:o}, s:s, s:b, s:b, s:s++, s:s+++}", "name",
                     strchr(project->name, '/') + 1, "full_name", project->name, "owner", "login",
                     owner_of(project->name), "name", owner_of(project->name), "default_branch",
                     project->default_branch, "private", false, "fork", false, "html_url",
                     project->server_url, "/", project->name, "clone_url", project->server_url, "/",
                     project->name, ".git");
}

static json_t *describe_commit(const JxProject *project)
{
    json_t *author =
        json_pack("{s:s, s:s}", "name", project->author_name, "email", project->author_email);
    return json_pack("{s:s, s:s, s:s, s:O, s:o}", "id", project->sha, "message", project->message,
                     "timestamp", project->timestamp, "author", author, "committer", author);
}

static json_t *describe_pull_request(const JxProject *project, const JxBase *base)
{
    return json_pack(
        "{s:i, s:s, s:s#, s:s, s:b, s:b, s:[], s:{s:s}, s:{s:s, s:s, s:o}, s:{s:s, s:s, s:o}}",
        "number", 1, "state", "open", "title", project->message,
        (int)strcspn(project->message, "\n"), "body", "", "draft", false, "merged", false, "labels",
        "user", "login", project->actor, "head", "ref", jx_ref_name(project->ref), "sha",
        project->sha, "repo", describe_repository(project), "base", "ref", base->branch, "sha",
        base->sha, "repo", describe_repository(project));
}

static const char *ref_type(const char *ref)
{
    return g_str_has_prefix(ref, "refs/tags/") ? "tag" : "branch";
}

/* The members that only this kind of event has. */
static json_t *particulars(const JxWorkflow *workflow, const char *event, const JxProject *project,
                           const JxBase *base)
{
    if (g_str_equal(event, "push"))
        return json_pack("{s:s, s:s, s:s, s:b, s:b, s:b, s:o, s:[o], s:{s:s}}", "ref", project->ref,
                         "before", base->sha, "after", project->sha, "created", false, "deleted",
                         false, "forced", false, "head_commit", describe_commit(project), "commits",
                         describe_commit(project), "pusher", "name", project->actor);
    if (jx_event_is_pull_request(event))
        return json_pack("{s:s, s:i, s:o}", "action", "opened", "number", 1, "pull_request",
                         describe_pull_request(project, base));
    if (g_str_equal(event, "merge_group"))
        return json_pack("{s:s, s:{s:s, s:s, s:s+, s:s, s:o}}", "action", "checks_requested",
                         "merge_group", "head_ref", project->ref, "head_sha", project->sha,
                         "base_ref", "refs/heads/", base->branch, "base_sha", base->sha,
                         "head_commit", describe_commit(project));
    if (g_str_equal(event, "release"))
        return json_pack("{s:s, s:{s:s, s:s, s:b, s:b}}", "action", "published", "release",
                         "tag_name", jx_ref_name(project->ref), "name", jx_ref_name(project->ref),
                         "draft", false, "prerelease", false);
    if (g_str_equal(event, "workflow_run"))
        return json_pack("{s:s, s:{s:s, s:s, s:s}}", "action", "completed", "workflow_run",
                         "conclusion", "success", "head_branch", jx_ref_name(project->ref),
                         "head_sha", project->sha);
    if (g_str_equal(event, "create") || g_str_equal(event, "delete"))
        return json_pack("{s:s, s:s}", "ref", jx_ref_name(project->ref), "ref_type",
                         ref_type(project->ref));
    if (g_str_equal(event, "schedule")) {
        const JxYaml *times = jx_yaml_get(jx_yaml_get(workflow->root, "on"), event);
        return json_pack("{s:s*}", "schedule", jx_yaml_get_text(jx_yaml_item(times, 0), "cron"));
    }
    if (g_str_equal(event, "workflow_dispatch"))
        return json_pack("{s:s}", "ref", project->ref);
    return json_object();
}

json_t *jx_event_payload(const JxWorkflow *workflow, const char *event, const JxProject *project,
                         const JxBase *base)
{
    const JxBase last_commit = {project->parent, project->default_branch};
    json_t *payload = particulars(workflow, event, project, base ? base : &last_commit);
    const JxYaml *types = jx_workflow_event_key(workflow, event, "types");
    if (jx_yaml_length(types) && jx_yaml_text(jx_yaml_item(types, 0)))
        jx_json_set(payload, "action", json_string(jx_yaml_text(jx_yaml_item(types, 0))));
    jx_json_set(payload, "repository", describe_repository(project));
    jx_json_set(payload, "sender.login", json_string(project->actor));
    return payload;
}

static const char *said(const json_t *payload, const char *path, const char *otherwise)
{
    const char *text = jx_json_string(payload, path);
    return text ? text : otherwise;
}

static char *event_ref(const char *event, const JxProject *project, const json_t *payload)
{
    const char *base = jx_json_string(payload, "pull_request.base.ref");
    if (g_str_equal(event, "pull_request_target") && base)
        return g_strconcat("refs/heads/", base, NULL);
    if (jx_event_is_pull_request(event)) {
        gint64 number = MAX(jx_json_integer(payload, "number"),
                            jx_json_integer(payload, "pull_request.number"));
        return g_strdup_printf("refs/pull/%" G_GINT64_FORMAT "/merge", MAX(number, 1));
    }
    if (g_str_equal(event, "release") && jx_json_string(payload, "release.tag_name"))
        return g_strconcat("refs/tags/", jx_json_string(payload, "release.tag_name"), NULL);
    const char *ref = said(payload, "merge_group.head_ref", said(payload, "ref", ""));
    return g_strdup(g_str_has_prefix(ref, "refs/") ? ref : project->ref);
}

static void add_refs(json_t *github, const char *event, const JxProject *project,
                     const json_t *payload)
{
    g_autofree char *ref = event_ref(event, project, payload);
    const char *sha =
        g_str_equal(event, "push") ? said(payload, "after", project->sha) : project->sha;
    bool between_branches = jx_event_is_pull_request(event) && !strstr(event, "review");
    const char *head = said(payload, "pull_request.head.ref", jx_ref_name(project->ref));
    const char *base = said(payload, "pull_request.base.ref", project->default_branch);
    json_object_update_new(
        github, json_pack("{s:s, s:s, s:s, s:b, s:s, s:s, s:s, s:s}", "ref", ref, "ref_name",
                          jx_ref_name(ref), "ref_type", ref_type(ref), "ref_protected", false,
                          "sha", sha, "workflow_sha", sha, "head_ref", between_branches ? head : "",
                          "base_ref", between_branches ? base : ""));
}

static void add_addresses(json_t *github, const char *server)
{
    bool public = g_str_equal(server, "https://github.com");
    const char *api = public ? "https://api.github.com" : server;
    json_object_update_new(github, json_pack("{s:s, s:s+, s:s+, s:s++++}", "server_url", server,
                                             "api_url", api, public ? "" : "/api/v3", "graphql_url",
                                             api, public ? "/graphql" : "/api/graphql",
                                             "repositoryUrl", "git", strchr(server, ':'), "/",
                                             jx_json_string(github, "repository"), ".git"));
}

static void add_workflow(json_t *github, const JxWorkflow *workflow, const JxProject *project)
{
    g_autofree char *file = g_canonicalize_filename(workflow->root->at.file, NULL);
    g_autofree char *path =
        jx_path_within(file, project->root)
            ? g_utf8_make_valid(file + strlen(project->root) + (project->root[1] != '\0'), -1)
            : g_filename_display_basename(file);
    const char *name = jx_yaml_get_text(workflow->root, "name");
    jx_json_set(github, "workflow", json_string(name && *name ? name : path));
    jx_json_set(github, "workflow_ref",
                json_sprintf("%s/%s@%s", jx_json_string(github, "repository"), path,
                             jx_json_string(github, "ref")));
}

static json_t *id_at(const json_t *payload, const char *path)
{
    return json_sprintf("%" G_GINT64_FORMAT, jx_json_integer(payload, path));
}

json_t *jx_event_context(const JxWorkflow *workflow, const char *event, const JxProject *project,
                         json_t *payload)
{
    const char *repository = said(payload, "repository.full_name", project->name);
    const char *actor = said(payload, "sender.login", project->actor);
    json_t *github =
        json_pack("{s:s, s:O, s:s, s:o, s:o, s:o, s:s, s:s, s:o, s:s, s:s, s:s}", "event_name",
                  event, "event", payload, "repository", repository, "repository_owner",
                  owner_of(repository), "repository_id", id_at(payload, "repository.id"),
                  "repository_owner_id", id_at(payload, "repository.owner.id"), "actor", actor,
                  "triggering_actor", actor, "actor_id", id_at(payload, "sender.id"), "run_number",
                  "1", "retention_days", "90", "secret_source", "Actions");
    add_refs(github, event, project, payload);
    add_addresses(github, project->server_url);
    add_workflow(github, workflow, project);
    return github;
}
