#include "workflow/steps/command_scanner.h"

#include <string.h>

enum {
    MAX_INDENT = 1024
};

/* One of the two spellings of a command. */
typedef struct {
    const char *open, *close, *separator;
    const char *data_escapes, *property_escapes; /* the characters that are written as %XX */
} Syntax;

static const Syntax CURRENT = {"::", "::", ",", "%\r\n", "%\r\n:,"};
static const Syntax LEGACY = {"##[", "]", ";", "%\r\n;]", "%\r\n;]"};

struct JxScanner {
    const JxScannerEvents *events;
    void *data;
    GString *held;      /* the end of an unfinished line, from where a command may start */
    bool line_begun;    /* some of the current line has gone out as text */
    bool dropping_line; /* the rest of a command that is too long */
    bool dropping_lf;   /* a command has just ended with a CR */
    /* Adjacent text of one write goes out together. */
    const char *text;
    size_t text_length;
};

static void flush_text(JxScanner *scanner)
{
    if (scanner->text_length)
        scanner->events->text(scanner->text, scanner->text_length, scanner->data);
    scanner->text_length = 0;
}

static void add_text(JxScanner *scanner, const char *bytes, size_t length)
{
    if (!scanner->text_length || scanner->text + scanner->text_length != bytes) {
        flush_text(scanner);
        scanner->text = bytes;
    }
    scanner->text_length += length;
    scanner->line_begun |= length > 0;
}

/* Decodes in place. */
static char *unescape(char *text, const char *escaped)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool hex = in[0] == '%' && g_ascii_isdigit(in[1]) && g_ascii_isxdigit(in[2]) &&
                   !g_ascii_islower(in[2]);
        int code = hex ? g_ascii_xdigit_value(in[1]) * 16 + g_ascii_xdigit_value(in[2]) : 0;
        if (code && strchr(escaped, code)) {
            *out++ = (char)code;
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

static json_t *parse_properties(char *list, const Syntax *syntax)
{
    json_t *properties = json_object();
    while (list) {
        char *value = strsep(&list, syntax->separator);
        g_autofree char *key = g_ascii_strdown(g_strstrip(strsep(&value, "=")), -1);
        if (*key && value && *value)
            json_object_set_new(properties, key,
                                json_string(unescape(value, syntax->property_escapes)));
    }
    return properties;
}

/* `line` starts with the syntax's opening. */
static bool offer(JxScanner *scanner, const char *line, size_t length, const Syntax *syntax)
{
    g_autofree char *valid = g_utf8_make_valid(line, (gssize)length);
    char *head = valid + strlen(syntax->open);
    char *close = strstr(head, syntax->close);
    if (!close)
        return false;
    *close = '\0';
    const char *name = strsep(&head, " ");
    json_auto_t *properties = parse_properties(head ? g_strchomp(head) : NULL, syntax);
    const char *data = unescape(close + strlen(syntax->close), syntax->data_escapes);
    JxStepCommand command = {name, properties, length > JX_COMMAND_MAX_LENGTH ? NULL : data};
    flush_text(scanner);
    return scanner->events->command(&command, scanner->data);
}

/* Where the "::" of a command would stand in this part of a line, or NULL if none can. */
static const char *after_indent(const JxScanner *scanner, const char *line, size_t length)
{
    size_t indent = 0;
    while (indent < MIN(length, MAX_INDENT) && g_ascii_isspace(line[indent]))
        indent++;
    bool fits = !scanner->line_begun && !memcmp(line + indent, "::", MIN(length - indent, 2));
    return fits ? line + indent : NULL;
}

/* Takes what is left of a line, without its end. True if that was a command. */
static bool take_line(JxScanner *scanner, const char *line, size_t length)
{
    const char *end = line + length;
    const char *start = after_indent(scanner, line, length);
    if (start && end - start >= 2 && offer(scanner, start, end - start, &CURRENT))
        return true;

    start = memmem(line, length, LEGACY.open, strlen(LEGACY.open));
    add_text(scanner, line, start ? (size_t)(start - line) : length);
    if (!start)
        return false;
    bool taken = offer(scanner, start, end - start, &LEGACY);
    if (!taken)
        add_text(scanner, start, end - start);
    return taken;
}

static bool take_held(JxScanner *scanner)
{
    bool taken = take_line(scanner, scanner->held->str, scanner->held->len);
    flush_text(scanner);
    g_string_truncate(scanner->held, 0);
    return taken;
}

/* Gives out the part of the held text that cannot be a command, whatever follows. */
static void release_held(JxScanner *scanner)
{
    GString *held = scanner->held;
    if (held->len > JX_COMMAND_MAX_LENGTH + MAX_INDENT) {
        scanner->dropping_line = take_held(scanner);
        return;
    }
    if (after_indent(scanner, held->str, held->len))
        return;
    const char *start = memmem(held->str, held->len, LEGACY.open, strlen(LEGACY.open));
    size_t plain = start ? (size_t)(start - held->str) : held->len;
    while (!start && plain > 0 && held->len - plain < 2 && held->str[plain - 1] == '#')
        plain--;
    add_text(scanner, held->str, plain);
    flush_text(scanner);
    g_string_erase(held, 0, (gssize)plain);
}

/* line[length] is the CR or LF that ends it. */
static void end_line(JxScanner *scanner, const char *line, size_t length)
{
    bool taken = true;
    if (scanner->held->len) {
        g_string_append_len(scanner->held, line, (gssize)length);
        taken = take_held(scanner);
    } else if (!scanner->dropping_line) {
        taken = take_line(scanner, line, length);
    }
    bool drop_end = taken && !scanner->line_begun;
    if (!drop_end)
        add_text(scanner, line + length, 1);
    scanner->dropping_lf = drop_end && line[length] == '\r';
    scanner->dropping_line = scanner->line_begun = false;
}

void jx_scanner_write(JxScanner *scanner, const char *bytes, size_t length)
{
    const char *end = bytes + length;
    while (bytes < end) {
        bytes += scanner->dropping_lf && *bytes == '\n';
        scanner->dropping_lf = false;
        const char *stop = bytes;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        if (stop == end)
            break;
        end_line(scanner, bytes, stop - bytes);
        bytes = stop + 1;
    }
    flush_text(scanner);
    if (bytes < end && !scanner->dropping_line) {
        g_string_append_len(scanner->held, bytes, end - bytes);
        release_held(scanner);
    }
}

void jx_scanner_finish(JxScanner *scanner)
{
    take_held(scanner);
    scanner->line_begun = scanner->dropping_line = scanner->dropping_lf = false;
}

JxScanner *jx_scanner_new(const JxScannerEvents *events, void *data)
{
    JxScanner *scanner = g_new(JxScanner, 1);
    *scanner = (JxScanner){.events = events, .data = data, .held = g_string_new(NULL)};
    return scanner;
}

void jx_scanner_free(JxScanner *scanner)
{
    g_string_free(scanner->held, TRUE);
    g_free(scanner);
}
