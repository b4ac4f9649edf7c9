#include "workflow/model/docker_lines.h"

#include "base/image_reference.h"
#include "spec/finish.h"
#include "spec/options.h"
#include "spec/parse.h"
#include "workflow/model/shell_words.h"

#include <string.h>

typedef struct {
    const JxYaml *script;
    JxProblems *problems;
} Script;

typedef struct {
    const Script *script;
    const JxShellWord *verb, *next, *end;
    JxSpec *spec; /* NULL for a pull */
    bool whole;   /* every option so far was literal and valid */
} Line;

static const JxFlag pull_flags[] = {
    {"all-tags", 'a'},
    {"disable-content-trust"},
    {"platform", 0, "OS/ARCH"},
    {"quiet", 'q'},
    {NULL},
};

static void report(Line *line, const JxShellWord *word, JxSeverity severity, const char *cause)
{
    jx_problems_add_in(line->script->problems, severity, line->script->script, word->offset,
                       "docker %s: %s", line->verb->text, cause);
    line->whole = false;
}

/* Whether an expansion may hide what kind of word it is: $FLAGS or --$NAME, but not --name=$X. */
static bool is_opaque(const JxShellWord *word)
{
    const char *text = word->text;
    if (word->literal)
        return false;
    if (*text != '-')
        return true;
    size_t head = text[1] == '-' ? strcspn(text, "=") : 2;
    return strcspn(text, "$*?[{") < head;
}

/* Checks one flag and its value. False when what follows cannot be told apart any more. */
static bool check_option(Line *line)
{
    const JxShellWord *flag = line->next++;
    const JxShellWord *after = line->next < line->end ? line->next : NULL;
    /* The next word stands in as a value; it comes back as an operand if none was taken. */
    const char *words[] = {flag->text, after ? "VALUE" : NULL, NULL};
    JxSyntax syntax = {.flags = line->spec ? NULL : pull_flags, .offers_help = true};
    g_autoptr(GError) error = NULL;
    g_autoptr(JxArguments) parsed = line->spec ? jx_options_parse(words, syntax, &error)
                                               : jx_arguments_parse(words, &syntax, &error);
    if (!parsed && error->code == JX_ERROR_DENIED)
        report(line, flag, JX_PROBLEM_WARNING,
               "jobexec lacks this option, so the line needs Docker's own client");
    else if (!parsed)
        report(line, flag, flag->literal ? JX_PROBLEM_SCRIPT : JX_PROBLEM_WARNING, error->message);
    if (!parsed || parsed->wants_help)
        return false;
    const JxShellWord *holder = after && !parsed->operands[0] ? line->next++ : flag;
    GArray *given = parsed->job_options;
    if (holder != flag && given->len)
        g_array_index(given, JxGivenFlag, given->len - 1).value = holder->text;
    if (!holder->literal)
        line->whole = false;
    else if (line->spec && !jx_spec_set_options(line->spec, given, &error))
        report(line, holder, JX_PROBLEM_SCRIPT, error->message);
    return true;
}

static void check_image(Line *line)
{
    const JxShellWord *image = line->next++;
    g_autoptr(GError) error = NULL;
    if (g_ascii_isspace(*image->text))
        report(line, image, JX_PROBLEM_SCRIPT,
               "a '\\' continues a line only with no space after it");
    else if (!jx_reference_check(image->text, &error))
        report(line, image, JX_PROBLEM_SCRIPT, error->message);
}

/* The link serves `docker run --image IMAGE COMMAND` too. */
static bool has_job_form(const Line *line)
{
    return line->spec && jx_spec_given(line->spec, "image");
}

static void check_line(Line *line)
{
    bool has_image = false, has_options = true;
    /* `run` takes a command after its image; `pull` may have more options there. */
    while (line->next < line->end && !(has_image && line->spec)) {
        const char *text = line->next->text;
        if (is_opaque(line->next))
            return;
        if (has_options && g_str_equal(text, "--")) {
            has_options = false;
            line->next++;
        } else if (has_options && text[0] == '-' && text[1]) {
            if (!check_option(line))
                return;
        } else if (has_image) {
            report(line, line->next, JX_PROBLEM_SCRIPT, "it takes one image");
            return;
        } else if (has_job_form(line)) {
            break;
        } else {
            check_image(line);
            has_image = true;
        }
    }
    g_autoptr(GError) error = NULL;
    if (line->whole && !has_image && !has_job_form(line))
        report(line, line->verb, JX_PROBLEM_SCRIPT,
               "no image is given; is a '\\' missing at the end of a line?");
    else if (line->whole && line->spec && !jx_spec_finish(line->spec, &error))
        report(line, line->verb, JX_PROBLEM_SCRIPT, error->message);
}

/* What may stand before a command's name, with the flags and durations that go with those. */
static bool is_prelude(const char *text)
{
    static const char *const words[] = {"if",   "then", "else",  "elif",    "while",   "until",
                                        "do",   "!",    "{",     "time",    "command", "exec",
                                        "sudo", "env",  "nohup", "timeout", NULL};
    size_t name = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    return (name && text[name] == '=') || *text == '-' || g_ascii_isdigit(*text) ||
           g_strv_contains(words, text);
}

static void check_command(const JxShellWord *word, size_t count, void *script)
{
    const JxShellWord *end = word + count;
    while (word < end && is_prelude(word->text))
        word++;
    if (end - word < 2 ||
        !(g_str_equal(word->text, "docker") || g_str_has_suffix(word->text, "/docker")))
        return;
    word++;
    if (end - word > 1 &&
        (g_str_equal(word->text, "container") || g_str_equal(word->text, "image")))
        word++;
    g_autoptr(JxSpec) spec = g_str_equal(word->text, "run") ? jx_spec_new_lint() : NULL;
    if (spec || g_str_equal(word->text, "pull"))
        check_line(&(Line){script, word, word + 1, end, spec, true});
}

void jx_check_docker_lines(const JxYaml *script, JxProblems *problems)
{
    const char *docker = strstr(script->text, "docker");
    if (docker && (strstr(docker, " run") || strstr(docker, " pull")))
        jx_shell_each_command(script->text, check_command, &(Script){script, problems});
}
