#include "args/args.h"

#include "args/secret.h"
#include "base/text.h"

#include <string.h>

typedef struct {
    const JxSyntax *syntax;
    const char *const *next; /* the words that are left */
    JxArguments *arguments;
    bool after_secret; /* the last long flag was a --secret whose value may have more words */
} Scanner;

/* A flag, and the list that it belongs in. */
typedef struct {
    const JxFlag *flag;
    GArray *list;
} Match;

bool jx_parse_switch(const char *text, bool *value, GError **error)
{
    static const char *const yes[] = {"true", "1", "t", "T", "TRUE", "True", NULL};
    static const char *const no[] = {"false", "0", "f", "F", "FALSE", "False", NULL};
    *value = g_strv_contains(yes, text);
    return *value || g_strv_contains(no, text) ||
           jx_fail(error, JX_ERROR_INVALID, "the value must be true or false");
}

/* Asks by name, or by letter when the name is NULL. */
static bool answers_to(const JxFlag *flag, const char *name, char letter)
{
    if (!name)
        return flag->letter == letter;
    return g_str_equal(flag->name, name) || g_strcmp0(flag->alias, name) == 0;
}

static const JxFlag *find_own(const JxSyntax *syntax, const char *name, char letter)
{
    for (const JxFlag *flag = syntax->flags; flag && flag->name; flag++) {
        if (answers_to(flag, name, letter))
            return flag;
    }
    return NULL;
}

static Match find(const Scanner *scanner, const char *name, char letter)
{
    const JxSyntax *syntax = scanner->syntax;
    const JxFlag *own = find_own(syntax, name, letter);
    if (own)
        return (Match){own, scanner->arguments->flags};
    for (const JxFlag *const *flag = syntax->job_flags; flag && *flag; flag++) {
        if (answers_to(*flag, name, letter) && !find_own(syntax, (*flag)->name, 0))
            return (Match){*flag, scanner->arguments->job_options};
    }
    return (Match){0};
}

static bool refuse(const Scanner *scanner, const char *flag, const char *hint, GError **error)
{
    const JxSyntax *syntax = scanner->syntax;
    if (syntax->unsupported && g_strv_contains(syntax->unsupported, flag))
        return jx_fail(error, JX_ERROR_DENIED, "Docker's option '%s' is not supported%s", flag,
                       hint);
    if (scanner->after_secret || jx_may_hold_secret(flag + 2))
        return jx_fail(error, JX_ERROR_INVALID,
                       "unknown option after --secret, not shown in case it is part of a secret%s",
                       *hint ? hint : "; quote a value that has blanks");
    return jx_fail(error, JX_ERROR_INVALID, "unknown option '%s'%s", flag, hint);
}

static bool refuse_name(const Scanner *scanner, const char *name, GError **error)
{
    const JxSyntax *syntax = scanner->syntax;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const JxFlag *flag = syntax->flags; flag && flag->name; flag++)
        g_ptr_array_add(names, (char *)flag->name);
    for (const JxFlag *const *flag = syntax->job_flags; flag && *flag; flag++)
        g_ptr_array_add(names, (char *)(*flag)->name);
    if (syntax->offers_help)
        g_ptr_array_add(names, "help");
    g_ptr_array_add(names, NULL);

    const char *nearest = jx_nearest(name, (const char *const *)names->pdata);
    g_autofree char *hint = nearest ? g_strdup_printf("; did you mean '--%s'?", nearest) : NULL;
    g_autofree char *shown = jx_printable(name);
    g_autofree char *flag = g_strconcat("--", shown, NULL);
    return refuse(scanner, flag, hint ? hint : "", error);
}

static bool refuse_letter(const Scanner *scanner, const char *word, char letter, GError **error)
{
    g_autofree char *name = g_strndup(word + 1, strcspn(word + 1, "="));
    if (find(scanner, name, 0).flag)
        return jx_fail(error, JX_ERROR_INVALID, "unknown option '-%s'; did you mean '--%s'?", name,
                       name);
    if (!g_ascii_isgraph(letter))
        return jx_fail(error, JX_ERROR_INVALID, "an option's letter must be plain ASCII");
    return refuse(scanner, (char[]){'-', letter, 0}, "", error);
}

static void note_unsure(const Scanner *scanner, const char *word)
{
    char **words = &scanner->arguments->unsure_words;
    if (!scanner->after_secret || !jx_may_be_rest_of_secret(word))
        return;
    g_autofree char *before = *words;
    *words = g_strconcat(before ? before : "", before ? " " : "", word, NULL);
}

/* `attached` is the value in the flag's own word, or NULL. */
static bool take(Scanner *scanner, Match match, const char *attached, GError **error)
{
    JxGivenFlag given = {match.flag, attached};
    if (!match.flag->value) {
        bool on = true;
        if (attached && !jx_parse_switch(attached, &on, error)) {
            g_prefix_error(error, "--%s: ", match.flag->name);
            return false;
        }
        given.value = on ? "true" : "false";
    } else if (!attached && match.flag->value_optional) {
        given.value = "";
    } else if (!attached) {
        if (!*scanner->next)
            return jx_fail(error, JX_ERROR_INVALID, "--%s needs a value: %s", match.flag->name,
                           match.flag->value);
        given.value = *scanner->next++;
    }
    g_array_append_val(match.list, given);
    if (match.flag->value)
        note_unsure(scanner, given.value);
    if (!g_str_equal(match.flag->name, JX_SECRET_FLAG))
        return true;
    scanner->after_secret = jx_secret_may_continue(given.value);
    return jx_check_word_after_secret(given.value, *scanner->next, error);
}

static bool scan_name(Scanner *scanner, const char *word, GError **error)
{
    const char *equals = strchr(word, '=');
    g_autofree char *name = g_strndup(word + 2, strcspn(word + 2, "="));
    Match match = find(scanner, name, 0);
    if (!match.flag)
        return refuse_name(scanner, name, error);
    scanner->after_secret = false;
    return take(scanner, match, equals ? equals + 1 : NULL, error);
}

static bool scan_letters(Scanner *scanner, const char *word, GError **error)
{
    for (const char *at = word + 1; *at; at++) {
        Match match = find(scanner, NULL, *at);
        if (!match.flag)
            return refuse_letter(scanner, word, *at, error);
        if (at[1] == '=' && at[2])
            return take(scanner, match, at + 2, error);
        if (match.flag->value)
            return take(scanner, match, at[1] ? at + 1 : NULL, error);
        take(scanner, match, NULL, NULL);
    }
    return true;
}

static bool asks_for_help(const Scanner *scanner, const char *word)
{
    if (!scanner->syntax->offers_help)
        return false;
    if (g_str_equal(word, "-h"))
        return !*scanner->next || !find(scanner, NULL, 'h').flag;
    return g_str_equal(word, "--help");
}

static bool scan(Scanner *scanner, GPtrArray *operands, GError **error)
{
    bool flags_ended = false;
    while (*scanner->next) {
        const char *word = *scanner->next++;
        if (flags_ended || word[0] != '-' || !word[1]) {
            g_ptr_array_add(operands, g_strdup(word));
            /* No message names the arguments of a job's command. */
            if (!flags_ended)
                note_unsure(scanner, word);
            flags_ended |= scanner->syntax->flags_end_at_operand;
        } else if (g_str_equal(word, "--")) {
            flags_ended = true;
        } else if (asks_for_help(scanner, word)) {
            scanner->arguments->wants_help = true;
            break;
        } else if (!(word[1] == '-' ? scan_name : scan_letters)(scanner, word, error)) {
            return false;
        }
    }
    return true;
}

JxArguments *jx_arguments_parse(const char *const *words, const JxSyntax *syntax, GError **error)
{
    g_autoptr(JxArguments) arguments = g_new0(JxArguments, 1);
    arguments->flags = g_array_new(FALSE, FALSE, sizeof(JxGivenFlag));
    arguments->job_options = g_array_new(FALSE, FALSE, sizeof(JxGivenFlag));
    GPtrArray *operands = g_ptr_array_new();
    bool valid = scan(&(Scanner){syntax, words, arguments}, operands, error);
    g_ptr_array_add(operands, NULL);
    arguments->operands = (char **)g_ptr_array_free(operands, FALSE);
    return valid ? g_steal_pointer(&arguments) : NULL;
}

void jx_arguments_free(JxArguments *arguments)
{
    if (!arguments)
        return;
    g_array_unref(arguments->flags);
    g_array_unref(arguments->job_options);
    g_strfreev(arguments->operands);
    g_free(arguments->unsure_words);
    g_free(arguments);
}

char *jx_hide_unsure_words(const char *message, const char *words)
{
    g_autoptr(GString) text = g_string_new(message);
    if (words && jx_replace_secret_parts(text, words))
        g_string_insert(text, (gssize)text->len - g_str_has_suffix(text->str, "\n"),
                        " (*** follows --secret, so it may be a part of a secret; quote a value "
                        "that has blanks. A word after -- is shown)");
    return g_string_free(g_steal_pointer(&text), FALSE);
}

const char **jx_arguments_values(const JxArguments *arguments, const char *name)
{
    const char **values = g_new0(const char *, arguments->flags->len + 1);
    size_t count = 0;
    for (guint i = 0; i < arguments->flags->len; i++) {
        const JxGivenFlag *given = &g_array_index(arguments->flags, JxGivenFlag, i);
        if (g_str_equal(given->flag->name, name))
            values[count++] = given->value;
    }
    return values;
}

const char *jx_arguments_value(const JxArguments *arguments, const char *name)
{
    g_autofree const char **values = jx_arguments_values(arguments, name);
    guint count = g_strv_length((char **)values);
    return count ? values[count - 1] : NULL;
}

bool jx_arguments_switch(const JxArguments *arguments, const char *name)
{
    return g_strcmp0(jx_arguments_value(arguments, name), "true") == 0;
}
