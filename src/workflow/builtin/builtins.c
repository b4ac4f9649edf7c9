#include "base/text.h"
#include "expr/expr.h"
#include "workflow/builtin/invocation.h"

JxBuiltins *jx_builtins_new(const JxBuiltinsConfig *config)
{
    JxBuiltins *builtins = g_new(JxBuiltins, 1);
    *builtins = (JxBuiltins){
        .source = g_canonicalize_filename(config->source, NULL),
        .repository = g_strdup(config->repository),
        .stand_ins = json_deep_copy(config->stand_ins),
        .artifacts = g_canonicalize_filename(config->artifacts, NULL),
        .out = g_strdup(config->out),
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
    g_free(builtins->out);
    g_free(builtins->attempt);
    g_free(builtins);
}

const char *jx_builtins_stand_in(const JxBuiltins *builtins, const char *repository)
{
    return json_string_value(jx_expr_member(builtins->stand_ins, repository));
}
