#include "workflow/run/event.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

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
        jx_append_item(listed, ", ", jx_workflow_event(workflow, i));
    jx_fail_at(error, jx_yaml_key(workflow->root, "on")->at,
               "this workflow does not run on '%s'; give --event one of: %s", wanted, listed->str);
    return NULL;
}

static void set(json_t *object, const char *path, const char *text)
{
    jx_json_set(object, path, json_string(text));
}

static json_t *owner_of(const char *repository)
{
    return json_stringn(repository, strcspn(repository, "/"));
}

static json_t *describe_repository(const JxProject *project)
{
    json_t *repository = json_pack("{s:b, s:b}", "private", false, "fork", false);
    set(repository, "name", strchr(project->name, '/') + 1);
    set(repository, "full_name", project->name);
    set(repository, "default_branch", project->default_branch);
    jx_json_set(repository, "owner.login", owner_of(project->name));
    jx_json_set(repository, "owner.name", owner_of(project->name));
    jx_json_set(repository, "html_url", json_sprintf("%s/%s", project->server_url, project->name));
    jx_json_set(repository, "clone_url",
                json_sprintf("%s/%s.git", project->server_url, project->name));
    return repository;
}

static json_t *describe_commit(const JxProject *project)
{
    json_t *commit = json_object();
    set(commit, "id", project->sha);
    set(commit, "message", project->message);
    set(commit, "timestamp", project->timestamp);
    set(commit, "author.name", project->author_name);
    set(commit, "author.email", project->author_email);
    json_object_set(commit, "committer", json_object_get(commit, "author"));
    return commit;
}

static json_t *describe_branch(const JxProject *project, const char *name, const char *sha)
{
    return json_pack("{s:s, s:s, s:o}", "ref", name, "sha", sha, "repo",
                     describe_repository(project));
}

static json_t *pull_request_payload(const JxProject *project, const JxBase *base)
{
    json_t *request =
        json_pack("{s:i, s:b, s:b, s:[]}", "number", 1, "draft", false, "merged", false, "labels");
    set(request, "state", "open");
    set(request, "body", "");
    set(request, "user.login", project->actor);
    jx_json_set(request, "title", json_stringn(project->message, strcspn(project->message, "\n")));
    jx_json_set(request, "head", describe_branch(project, jx_ref_name(project->ref), project->sha));
    jx_json_set(request, "base", describe_branch(project, base->branch, base->sha));
    return json_pack("{s:s, s:i, s:o}", "action", "opened", "number", 1, "pull_request", request);
}

static json_t *push_payload(const JxProject *project, const JxBase *base)
{
    json_t *payload =
        json_pack("{s:b, s:b, s:b}", "created", false, "deleted", false, "forced", false);
    set(payload, "ref", project->ref);
    set(payload, "before", base->sha);
    set(payload, "after", project->sha);
    set(payload, "pusher.name", project->actor);
    jx_json_set(payload, "head_commit", describe_commit(project));
    jx_json_append(payload, "commits", describe_commit(project));
    return payload;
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
        return push_payload(project, base);
    if (jx_event_is_pull_request(event))
        return pull_request_payload(project, base);

    json_t *payload = json_object();
    const char *name = jx_ref_name(project->ref);
    if (g_str_equal(event, "workflow_dispatch")) {
        set(payload, "ref", project->ref);
    } else if (g_str_equal(event, "schedule")) {
        const JxYaml *times = jx_yaml_get(jx_yaml_get(workflow->root, "on"), event);
        set(payload, "schedule", jx_yaml_get_text(jx_yaml_item(times, 0), "cron"));
    } else if (g_str_equal(event, "merge_group")) {
        set(payload, "action", "checks_requested");
        set(payload, "merge_group.head_ref", project->ref);
        set(payload, "merge_group.head_sha", project->sha);
        set(payload, "merge_group.base_sha", base->sha);
        jx_json_set(payload, "merge_group.base_ref", json_sprintf("refs/heads/%s", base->branch));
        jx_json_set(payload, "merge_group.head_commit", describe_commit(project));
    } else if (g_str_equal(event, "release")) {
        set(payload, "action", "published");
        jx_json_set(payload, "release",
                    json_pack("{s:b, s:b}", "draft", false, "prerelease", false));
        set(payload, "release.tag_name", name);
        set(payload, "release.name", name);
    } else if (g_str_equal(event, "workflow_run")) {
        set(payload, "action", "completed");
        set(payload, "workflow_run.conclusion", "success");
        set(payload, "workflow_run.head_branch", name);
        set(payload, "workflow_run.head_sha", project->sha);
    } else if (g_str_equal(event, "create") || g_str_equal(event, "delete")) {
        set(payload, "ref", name);
        set(payload, "ref_type", ref_type(project->ref));
    }
    return payload;
}

json_t *jx_event_payload(const JxWorkflow *workflow, const char *event, const JxProject *project,
                         const JxBase *base)
{
    const JxBase last_commit = {project->parent, project->default_branch};
    json_t *payload = particulars(workflow, event, project, base ? base : &last_commit);
    const JxYaml *first_type = jx_yaml_item(jx_workflow_event_key(workflow, event, "types"), 0);
    if (jx_yaml_text(first_type))
        set(payload, "action", first_type->text);
    jx_json_set(payload, "repository", describe_repository(project));
    set(payload, "sender.login", project->actor);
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
    set(github, "ref", ref);
    set(github, "ref_name", jx_ref_name(ref));
    set(github, "ref_type", ref_type(ref));
    jx_json_set(github, "ref_protected", json_false());
    set(github, "sha", sha);
    set(github, "workflow_sha", sha);
    set(github, "head_ref", between_branches ? head : "");
    set(github, "base_ref", between_branches ? base : "");
}

static void add_addresses(json_t *github, const char *server)
{
    bool public = g_str_equal(server, "https://github.com");
    const char *api = public ? "https://api.github.com" : server;
    set(github, "server_url", server);
    jx_json_set(github, "api_url", json_sprintf("%s%s", api, public ? "" : "/api/v3"));
    jx_json_set(github, "graphql_url", json_sprintf("%s%s/graphql", api, public ? "" : "/api"));
    jx_json_set(
        github, "repositoryUrl",
        json_sprintf("git%s/%s.git", strchr(server, ':'), jx_json_string(github, "repository")));
}

static void add_workflow(json_t *github, const JxWorkflow *workflow, const JxProject *project)
{
    g_autofree char *file = g_canonicalize_filename(workflow->root->at.file, NULL);
    g_autofree char *path =
        jx_path_within(file, project->root)
            ? g_utf8_make_valid(file + strlen(project->root) + (project->root[1] != '\0'), -1)
            : g_filename_display_basename(file);
    const char *name = jx_yaml_get_text(workflow->root, "name");
    set(github, "workflow", name && *name ? name : path);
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
    json_t *github = json_pack("{s:s, s:O}", "event_name", event, "event", payload);
    set(github, "repository", repository);
    jx_json_set(github, "repository_id", id_at(payload, "repository.id"));
    jx_json_set(github, "repository_owner", owner_of(repository));
    jx_json_set(github, "repository_owner_id", id_at(payload, "repository.owner.id"));
    set(github, "actor", actor);
    jx_json_set(github, "actor_id", id_at(payload, "sender.id"));
    set(github, "triggering_actor", actor);
    set(github, "run_number", "1");
    set(github, "retention_days", "90");
    set(github, "secret_source", "Actions");
    add_refs(github, event, project, payload);
    add_addresses(github, project->server_url);
    add_workflow(github, workflow, project);
    return github;
}
