/* Expressions: parsed, checked and evaluated. The text is also a context, for fromJSON(). */
#include "base/json.h"
#include "expr/expr.h"

#include <stdint.h>
#include <string.h>

static void visit(const char *const *path, size_t offset, void *text)
{
    g_assert(g_str_has_prefix((char *)text + offset, path[0]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    size_t fault = 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(JxExpr) expr = jx_expr_parse(text, strlen(text), &fault, &error);
    g_assert(!expr != !error && fault <= strlen(text));
    if (!expr)
        return 0;
    jx_expr_check(expr, "a text always", NULL, NULL);
    jx_expr_each_path(expr, visit, text);
    json_auto_t *contexts =
        json_pack("{s:{s:[i, {s:f}, n]}, s:s}", "a", "b", 1, "c", 0.5, "text", text);
    json_auto_t *value =
        jx_expr_evaluate(expr, &(JxExprScope){.contexts = contexts, .max_text = 1 << 16}, &error);
    g_assert(!value != !error);
    return 0;
}
