#include "base/image_reference.h"

#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define LOWER DIGITS "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    NAME_LIMIT = 255,
    TAG_LIMIT = 128,
    ID_LENGTH = 64,
};

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static bool is_id(const char *text)
{
    return strlen(text) == ID_LENGTH && consists_of(text, HEX);
}

static bool is_digest(const char *text)
{
    static const struct {
        const char *prefix;
        size_t digits;
    } algorithms[] = {{"sha256:", 64}, {"sha384:", 96}, {"sha512:", 128}};
    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++) {
        if (g_str_has_prefix(text, algorithms[i].prefix)) {
            const char *digits = text + strlen(algorithms[i].prefix);
            return strlen(digits) == algorithms[i].digits && consists_of(digits, HEX);
        }
    }
    return false;
}

static bool is_tag(const char *text)
{
    return strlen(text) <= TAG_LIMIT && consists_of(text, LOWER UPPER "_.-") &&
           !strchr(".-", *text);
}

/* Runs of letters and digits, joined by "/", ".", "_", "__" or any number of "-". */
static bool is_path(const char *text)
{
    for (size_t run; (run = strspn(text, LOWER));) {
        text += run;
        if (!*text)
            return true;
        if (g_str_has_prefix(text, "__"))
            text += 2;
        else if (*text == '-')
            text += strspn(text, "-");
        else if (strchr("/._", *text))
            text++;
    }
    return false;
}

static bool is_host(const char *text)
{
    if (*text == '[') {
        size_t length = strspn(text + 1, HEX "ABCDEF:");
        if (!length || text[length + 1] != ']')
            return false;
        text += length + 2;
    } else {
        for (bool more = true; more;) {
            size_t length = strspn(text, LOWER UPPER "-");
            if (!length || text[0] == '-' || text[length - 1] == '-')
                return false;
            more = text[length] == '.';
            text += length + more;
        }
    }
    return !*text || (*text == ':' && consists_of(text + 1, DIGITS));
}

static bool looks_like_host(const char *text)
{
    return strpbrk(text, ".:" UPPER) || g_str_equal(text, "localhost");
}

/* Cuts `text` at `mark`, and gives a copy of what followed. */
static char *cut(char *mark)
{
    if (!mark)
        return NULL;
    *mark = '\0';
    return g_strdup(mark + 1);
}

/* Gives what is wrong with `text`, which it cuts up, or NULL. */
static const char *parse(JxReference *reference, char *text)
{
    if (!*text)
        return "it is empty";
    if (is_id(text))
        return "it is an image's id, not a name";
    reference->digest = cut(strchr(text, '@'));
    char *last_slash = strrchr(text, '/');
    reference->tag = cut(strchr(last_slash ? last_slash : text, ':'));
    if (reference->digest && !is_digest(reference->digest))
        return "a digest is sha256: and 64 lower-case hexadecimal digits";
    if (reference->tag && strchr(reference->tag, ':'))
        return "it has more than one tag";
    if (reference->tag && !is_tag(reference->tag))
        return "a tag is 1 to 128 letters, digits and _.- and does not start with . or -";
    if (!reference->tag && !reference->digest)
        reference->tag = g_strdup("latest");

    g_autofree char *first = g_strndup(text, strcspn(text, "/"));
    bool has_host = last_slash && looks_like_host(first);
    const char *path = has_host ? text + strlen(first) + 1 : text;
    if (has_host && !is_host(first))
        return "the registry is not HOST or HOST:PORT";
    if (strpbrk(path, UPPER))
        return "a repository's name must be lower case";
    if (!is_path(path))
        return "a repository's name is letters and digits, joined by / . _ __ or -";

    bool on_hub =
        !has_host || g_str_equal(first, "docker.io") || g_str_equal(first, "index.docker.io");
    const char *library = on_hub && !strchr(path, '/') ? "library/" : "";
    reference->registry = g_strdup(on_hub ? "docker.io" : first);
    reference->name = g_strconcat(reference->registry, "/", library, path, NULL);
    if (strlen(library) + strlen(path) > NAME_LIMIT)
        return "a repository's name has at most 255 characters";
    return NULL;
}

JxReference *jx_reference_parse(const char *text, GError **error)
{
    g_autoptr(JxReference) reference = g_new0(JxReference, 1);
    g_autofree char *copy = g_strdup(text);
    const char *problem = parse(reference, copy);
    if (!problem)
        return g_steal_pointer(&reference);
    g_autofree char *shown = jx_printable(text);
    jx_fail(error, JX_ERROR_INVALID, "invalid reference format for the image '%s': %s", shown,
            problem);
    return NULL;
}

void jx_reference_free(JxReference *reference)
{
    if (!reference)
        return;
    g_free(reference->registry);
    g_free(reference->name);
    g_free(reference->tag);
    g_free(reference->digest);
    g_free(reference);
}

char *jx_reference_canonical(const JxReference *reference)
{
    return reference->digest ? g_strconcat(reference->name, "@", reference->digest, NULL)
                             : g_strconcat(reference->name, ":", reference->tag, NULL);
}

bool jx_reference_check(const char *text, GError **error)
{
    if (is_id(text))
        return true;
    g_autoptr(JxReference) reference = jx_reference_parse(text, error);
    return reference != NULL;
}
