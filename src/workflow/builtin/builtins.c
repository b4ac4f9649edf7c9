#include "base/text.h"
#include "expr/expr.h"
#include "workflow/builtin/invocation.h"

JxBuiltins *jx_builtins_new(const JxBuiltinsConfig *config)
{
    g_autofree char *usual = g_build_filename(g_get_user_cache_dir(), "jobexec", NULL);
    g_autofree char *cache =
        g_canonicalize_filename(config->cache_folder ? config->cache_folder : usual, NULL);
    JxBuiltins *builtins = g_new(JxBuiltins, 1);
    *builtins = (JxBuiltins){
        .source = g_canonicalize_filename(config->source, NULL),
        .repository = g_strdup(config->repository),
        .stand_ins = json_deep_copy(config->stand_ins),
        .artifacts = g_canonicalize_filename(config->artifacts, NULL),
        .caches = g_build_filename(cache, "caches-v1", NULL),
        .fetched = g_build_filename(cache, "repositories-v1", NULL),
        .attempt = jx_random_hex(16),
    };
    return builtins;
}

void jx_builtins_free(JxBuiltins *builtins)
{
    if (!builtins)
        return;
    g_free(builtins->source);
    g_free(builtins->repository);
    json_decref(builtins->stand_ins);
    g_free(builtins->artifacts);
    g_free(builtins->caches);
    g_free(builtins->fetched);
    g_free(builtins->attempt);
    g_free(builtins);
}

const char *jx_builtins_fetch_root(const JxBuiltins *builtins)
{
    return builtins->fetched;
}

const char *jx_builtins_stand_in(const JxBuiltins *builtins, const char *repository)
{
    return json_string_value(jx_expr_member(builtins->stand_ins, repository));
}
