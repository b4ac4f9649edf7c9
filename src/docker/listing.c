#include "docker/listing.h"

#include "base/columns.h"
#include "base/text.h"
#include "docker/port_ranges.h"

#include <string.h>

#define DEFAULT_TABLE \
    "table "          \
    "{{.ID}}\t{{.Image}}\t{{.Command}}\t{{.RunningFor}}\t{{.Status}}\t{{.Ports}}\t{{.Names}}"

enum {
    SHORT_ID = 12,
    SHORT_COMMAND = 20,
};

typedef struct {
    const char *name, *heading, *key;
    void (*write)(GString *out, json_t *value, bool truncate);
} Field;

/* Literal text, or one action. */
typedef struct {
    char *text, *label;
    const Field *field;
    bool json; /* print JSON: of the field, or else of the whole container */
} Part;

struct JxListing {
    GArray *parts;
    bool table, truncate;
};

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static void write_text(GString *out, json_t *value, bool truncate)
{
    g_string_append(out, text_of(value));
}

static void write_id(GString *out, json_t *value, bool truncate)
{
    g_string_append_printf(out, "%.*s", truncate ? SHORT_ID : G_MAXINT, text_of(value));
}

static void write_image(GString *out, json_t *value, bool truncate)
{
    const char *image = text_of(value);
    if (truncate && g_str_has_prefix(image, "sha256:"))
        g_string_append_printf(out, "%.*s", SHORT_ID, image + strlen("sha256:"));
    else
        g_string_append_len(out, image, truncate ? (gssize)strcspn(image, "@") : -1);
}

static void write_command(GString *out, json_t *value, bool truncate)
{
    g_autoptr(GString) command = g_string_new(text_of(value));
    if (truncate && g_utf8_strlen(command->str, -1) > SHORT_COMMAND) {
        const char *end = g_utf8_offset_to_pointer(command->str, SHORT_COMMAND - 1);
        g_string_append(g_string_truncate(command, end - command->str), "…");
    }
    json_auto_t *string = json_string(command->str);
    g_autofree char *quoted = jx_json_dump(string, 0);
    g_string_append(out, quoted);
}

static void write_time(GString *out, json_t *value, bool truncate)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(json_integer_value(value));
    g_autofree char *text = time ? g_date_time_format(time, "%F %T %z %Z") : NULL;
    g_string_append(out, text ? text : "");
}

static void write_age(GString *out, json_t *value, bool truncate)
{
    static const struct {
        const char *name;
        gint64 seconds;
    } units[] = {{"years", 365L * 86400}, {"months", 30L * 86400}, {"weeks", 7L * 86400},
                 {"days", 86400},         {"hours", 3600},         {"minutes", 60}};
    gint64 created = json_integer_value(value);
    gint64 age = (g_get_real_time() / G_USEC_PER_SEC) - MAX(created, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (age >= 2 * units[i].seconds) {
            g_string_append_printf(out, "%" G_GINT64_FORMAT " %s ago", age / units[i].seconds,
                                   units[i].name);
            return;
        }
    }
    if (age >= 60)
        g_string_append(out, "About a minute ago");
    else if (age >= 1)
        g_string_append_printf(out, "%d second%s ago", (int)age, jx_plural(age));
    else
        g_string_append(out, "Less than a second ago");
}

static void write_ports(GString *out, json_t *ports, bool truncate)
{
    jx_append_ports(out, ports);
}

/* A name with a second slash is an alias that another container's link gave it. */
static void write_names(GString *out, json_t *names, bool truncate)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = text_of(json_array_get(names, i));
        name += *name == '/';
        if (!truncate || !strchr(name, '/'))
            jx_append_item(out, ",", name);
    }
}

/* Writes NAME=VALUE for a map of strings, and only the names for any other map. */
static void write_map(GString *out, json_t *map, bool truncate)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(map, name, value) {
        jx_append_item(out, ",", name);
        if (json_is_string(value))
            g_string_append_printf(out, "=%s", json_string_value(value));
    }
}

static void write_mounts(GString *out, json_t *mounts, bool truncate)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        const char *name = text_of(json_object_get(mount, "Name"));
        jx_append_item(out, ",", *name ? name : text_of(json_object_get(mount, "Source")));
    }
}

static const Field fields[] = {
    {"Command", "COMMAND", "Command", write_command},
    {"CreatedAt", "CREATED AT", "Created", write_time},
    {"ID", "CONTAINER ID", "Id", write_id},
    {"Image", "IMAGE", "Image", write_image},
    {"Labels", "LABELS", "Labels", write_map},
    {"Mounts", "MOUNTS", "Mounts", write_mounts},
    {"Names", "NAMES", "Names", write_names},
    {"Networks", "NETWORKS", "NetworkSettings.Networks", write_map},
    {"Ports", "PORTS", "Ports", write_ports},
    {"RunningFor", "CREATED", "Created", write_age},
    {"State", "STATE", "State", write_text},
    {"Status", "STATUS", "Status", write_text},
};

static bool parse_action(const char *action, Part *part, GError **error)
{
    const char *rest = action;
    part->json = g_str_has_prefix(rest, "json ");
    rest += part->json ? strlen("json ") : 0;
    if (part->json && g_str_equal(rest, "."))
        return true;
    if (g_str_has_prefix(rest, ".Label ")) {
        json_auto_t *name = json_loads(rest + strlen(".Label "), JSON_DECODE_ANY, NULL);
        part->label = g_strdup(json_string_value(name));
    }
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (*rest == '.' && g_str_equal(rest + 1, fields[i].name))
            part->field = &fields[i];
        g_string_append_printf(known, " .%s", fields[i].name);
    }
    if (part->field || part->label)
        return true;
    g_autofree char *shown = jx_printable(action);
    return jx_fail(error, JX_ERROR_INVALID,
                   "{{%s}} is not supported; use json, .Label \"NAME\" or one of%s", shown,
                   known->str);
}

static void part_clear(void *data)
{
    Part *part = data;
    g_free(part->text);
    g_free(part->label);
}

static bool parse_template(GArray *parts, const char *text, GError **error)
{
    for (const char *open; (open = strstr(text, "{{"));) {
        const char *close = strstr(open, "}}");
        if (!close)
            return jx_fail(error, JX_ERROR_INVALID, "a {{ has no }}");
        Part literal = {.text = g_strndup(text, open - text)};
        g_array_append_val(parts, literal);
        g_autofree char *action = g_strstrip(g_strndup(open + 2, close - open - 2));
        Part part = {0};
        if (!parse_action(action, &part, error))
            return false;
        g_array_append_val(parts, part);
        text = close + 2;
    }
    Part last = {.text = g_strconcat(text, "\n", NULL)};
    g_array_append_val(parts, last);
    return true;
}

JxListing *jx_listing_new(const char *format, bool truncate, GError **error)
{
    if (g_str_equal(format, "table"))
        format = DEFAULT_TABLE;
    else if (g_str_equal(format, "json"))
        format = "{{json .}}";
    g_autoptr(JxListing) listing = g_new0(JxListing, 1);
    listing->parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(listing->parts, part_clear);
    listing->truncate = truncate;
    listing->table = g_str_has_prefix(format, "table");
    format += listing->table ? strlen("table") : 0;

    g_autofree char *valid = g_utf8_make_valid(format + strspn(format, " "), -1);
    g_autoptr(GString) template = g_string_new(valid);
    g_string_replace(template, "\\t", "\t", 0);
    g_string_replace(template, "\\n", "\n", 0);
    return parse_template(listing->parts, template->str, error) ? g_steal_pointer(&listing) : NULL;
}

void jx_listing_free(JxListing *listing)
{
    if (!listing)
        return;
    g_array_unref(listing->parts);
    g_free(listing);
}

static json_t *field_value(const Field *field, const json_t *container, bool truncate)
{
    g_autoptr(GString) text = g_string_new(NULL);
    field->write(text, jx_json_at(container, field->key), truncate);
    return jx_json_text(text->str);
}

static json_t *part_value(const Part *part, const json_t *container, bool truncate)
{
    if (part->field)
        return field_value(part->field, container, truncate);
    if (part->label)
        return json_string(
            text_of(json_object_get(json_object_get(container, "Labels"), part->label)));
    json_t *all = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        json_object_set_new(all, fields[i].name, field_value(&fields[i], container, truncate));
    return all;
}

/* Writes the headings if the container is NULL. */
static void write_row(GString *out, const JxListing *listing, const json_t *container)
{
    for (guint i = 0; i < listing->parts->len; i++) {
        const Part *part = &g_array_index(listing->parts, Part, i);
        if (part->text) {
            g_string_append(out, part->text);
        } else if (!container) {
            g_string_append(out, part->field   ? part->field->heading
                                 : part->label ? part->label
                                               : "");
        } else {
            json_auto_t *value = part_value(part, container, listing->truncate);
            g_autofree char *text =
                part->json ? jx_json_dump(value, JSON_COMPACT) : jx_printable(text_of(value));
            g_string_append(out, text);
        }
    }
}

GString *jx_listing_render(const JxListing *listing, const json_t *containers)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (listing->table)
        write_row(out, listing, NULL);
    for (size_t i = 0; i < json_array_size(containers); i++)
        write_row(out, listing, json_array_get(containers, i));
    return listing->table ? jx_align_columns(out->str) : g_steal_pointer(&out);
}
