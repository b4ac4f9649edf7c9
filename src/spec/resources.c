/* Cards, devices and limits. */
#include "spec/resources.h"

#include "base/environment.h"
#include "base/text.h"
#include "cards/accel.h"
#include "spec/draft.h"
#include "spec/values.h"

#include <string.h>

JX_SETTER(jx_set_accel)
{
    JxAccel accel;
    if (!jx_accel_parse(value, &accel, error))
        return false;
    g_free(spec->accel);
    spec->accel = accel.vendor ? g_strdup(value) : NULL;
    return true;
}

JX_SETTER(jx_keep_card_count)
{
    gint64 count;
    if (!jx_read_integer(value, 1, JX_CARD_LIMIT, &count, error))
        return false;
    G_STRUCT_MEMBER(unsigned, spec, option->field) = (unsigned)count;
    return true;
}

JX_SETTER(jx_set_priority)
{
    gint64 priority;
    if (!jx_read_integer(value, -JX_PRIORITY_LIMIT, JX_PRIORITY_LIMIT, &priority, error))
        return false;
    spec->priority = (int)priority;
    return true;
}

bool jx_default_accel_all(unsigned *count, GError **error)
{
    const char *all = jx_getenv("JOBEXEC_ACCEL_ALL");
    gint64 number = 0;
    if (all && !jx_read_integer(all, 1, JX_CARD_LIMIT, &number, error)) {
        g_prefix_error(error, "JOBEXEC_ACCEL_ALL: ");
        return false;
    }
    *count = (unsigned)number;
    return true;
}

/* The variable is about this machine, so it says nothing to a cluster. */
/* A runner of a Gaudi pool sets this variable, and the workflows written for it pass it on. */
static void settle_unset_card_list(JxSpec *spec)
{
    static const char list[] = "HABANA_VISIBLE_DEVICES";
    json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        if (!g_str_equal(json_string_value(json_array_get(variables, i)), list))
            continue;
        if (spec->accel || spec->shares_job_lease)
            json_array_remove(variables, i);
        else if (jx_json_is(spec->request, "HostConfig.Runtime", "habana"))
            g_ptr_array_add(
                spec->notices,
                g_strdup_printf("warning: %s is passed on but not set, so the container "
                                "gets no card; set it (such as to all), or use %s",
                                list,
                                spec->is_in_workflow ? "-A LABEL=habana:N" : "--accel habana:N"));
    }
}

bool jx_finish_cards(JxSpec *spec, GError **error)
{
    settle_unset_card_list(spec);
    return spec->accel_all || spec->draft->lint || spec->cluster.context ||
           jx_default_accel_all(&spec->accel_all, error);
}

static bool is_count(const char *text)
{
    return g_str_equal(text, "all") || !text[strspn(text, "-" G_CSET_DIGITS)];
}

/* The fields of --gpus by key. Docker wants inner quotes round "device=0,1"; here a bare word
 * also goes on with the list before it. */
static bool read_gpu_fields(const char *text, json_t *fields, GError **error)
{
    g_auto(GStrv) keys = jx_split_fields(text, error);
    const char *previous = "";
    for (char **field = keys; field && *field; field++) {
        const char *key = *field;
        const char *value = jx_cut(*field, '=');
        if (!value && (g_str_equal(previous, "device") ||
                       (g_str_equal(previous, "capabilities") && !is_count(key)))) {
            json_object_set_new(fields, previous,
                                json_sprintf("%s,%s", jx_json_string(fields, previous), key));
            continue;
        }
        if (!value) {
            value = key;
            key = "count";
        }
        if (!jx_is_one_of(key, "count|device|driver|capabilities|options"))
            return jx_invalid(error, key, "count, device, driver, capabilities or options");
        if (json_object_get(fields, key))
            return jx_fail(error, JX_ERROR_INVALID, "%s is given twice", key);
        json_object_set_new(fields, key, json_string(value));
        previous = key;
    }
    return keys != NULL;
}

static json_t *split_list(const char *text)
{
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    return jx_json_from_strv((const char *const *)items);
}

static json_t *split_pairs(const char *text)
{
    json_t *pairs = json_object();
    g_auto(GStrv) items = g_strsplit(text ? text : "", ",", -1);
    for (char **item = items; *item; item++) {
        const char *value = jx_cut(*item, '=');
        json_object_set_new(pairs, *item, json_string(value ? value : ""));
    }
    return pairs;
}

static json_t *read_gpus(const char *text, GError **error)
{
    json_auto_t *fields = json_object();
    if (!read_gpu_fields(text, fields, error))
        return NULL;
    const char *devices = jx_json_string(fields, "device");
    const char *amount = jx_json_string(fields, "count");
    const char *driver = jx_json_string(fields, "driver");
    gint64 count = devices ? 0 : 1;
    if (g_strcmp0(amount, "all") == 0) {
        count = -1;
    } else if (amount && !g_ascii_string_to_signed(amount, 10, -1, G_MAXINT32, &count, NULL)) {
        jx_invalid(error, amount, "all, a count, or device=ID,...");
        return NULL;
    }
    if (devices && (count || !*devices)) {
        jx_invalid(error, text, "either a count or a list of devices");
        return NULL;
    }
    json_t *capabilities = split_list(jx_json_string(fields, "capabilities"));
    json_array_append_new(capabilities, json_string("gpu"));
    return json_pack("{sssisos[o]so}", "Driver", driver ? driver : "", "Count", (int)count,
                     "DeviceIDs", devices ? split_list(devices) : json_null(), "Capabilities",
                     capabilities, "Options", split_pairs(jx_json_string(fields, "options")));
}

JX_SETTER(jx_check_gpus)
{
    json_auto_t *request = read_gpus(value, error);
    return request != NULL;
}

/* VENDOR/CLASS=NAME */
static bool is_cdi_name(const char *text)
{
    const char *equals = strchr(text, '=');
    return g_ascii_isalpha(*text) && equals && equals[1] && memchr(text, '/', equals - text);
}

static bool is_permissions(const char *text)
{
    return *text && strlen(text) <= 3 && !text[strspn(text, "rwm")];
}

JX_SETTER(jx_add_device)
{
    if (is_cdi_name(value))
        return true;
    g_autofree char *host = g_strdup(value);
    char *inner = jx_cut(host, ':');
    const char *permissions = inner ? jx_cut(inner, ':') : NULL;
    if (inner && !permissions && is_permissions(inner))
        permissions = g_steal_pointer(&inner);
    if (!*host || *(inner ? inner : host) != '/' || (permissions && !is_permissions(permissions)))
        return jx_invalid(error, value, "/PATH[:/DEST][:rwm] or VENDOR/CLASS=NAME");
    jx_json_append(spec->request, "HostConfig.Devices",
                   json_pack("{ssssss}", "PathOnHost", host, "PathInContainer",
                             inner ? inner : host, "CgroupPermissions",
                             permissions ? permissions : "rwm"));
    return true;
}

JX_SETTER(jx_add_device_rule)
{
    if (!g_regex_match_simple("^[acb] ([0-9]+|\\*):([0-9]+|\\*) [rwm]{1,3}\\z", value, 0, 0))
        return jx_invalid(error, value, "a rule such as 'c 226:* rwm'");
    return jx_add_text(spec, option, value, error);
}

void jx_finish_devices(JxSpec *spec)
{
    g_autofree const char **gpus = jx_draft_top_values(spec->draft, "gpus");
    for (const char **text = gpus; *text; text++)
        jx_json_append(spec->request, "HostConfig.DeviceRequests", read_gpus(*text, NULL));

    json_auto_t *names = json_array();
    g_autofree const char **devices = jx_draft_values(spec->draft, "device");
    for (const char **text = devices; *text; text++) {
        if (is_cdi_name(*text))
            json_array_append_new(names, json_string(*text));
    }
    if (json_array_size(names))
        jx_json_append(spec->request, "HostConfig.DeviceRequests",
                       json_pack("{sssO}", "Driver", "cdi", "DeviceIDs", names));
}

JX_SETTER(jx_set_cpus)
{
    char *end;
    double count = g_ascii_strtod(value, &end);
    if (end != value && *end == '/' && g_ascii_isdigit(end[1]))
        count /= (double)g_ascii_strtoull(end + 1, &end, 10);
    if (end == value || *end || !(count == 0 || (count >= 1e-9 && count < 1e6)))
        return jx_invalid(error, value, "a number of processors, such as 1.5 or 1/2");
    jx_json_set(spec->request, option->path, json_integer((json_int_t)(count * 1e9 + 0.5)));
    return true;
}

JX_SETTER(jx_set_swap)
{
    return (g_str_equal(value, "-1") ? jx_set_integer : jx_set_size)(spec, option, value, error);
}

static bool check_ulimit_name(const char *name, GError **error)
{
    static const char *const names[] = {
        "core",   "cpu",   "data", "fsize",  "locks",  "memlock",    "msgqueue", "nice",
        "nofile", "nproc", "rss",  "rtprio", "rttime", "sigpending", "stack",    NULL,
    };
    if (g_strv_contains(names, name))
        return true;
    g_autofree char *hint = jx_suggestion(name, names);
    g_autofree char *expected = g_strconcat("the name of a limit", hint, NULL);
    return jx_invalid(error, name, expected);
}

JX_SETTER(jx_add_ulimit)
{
    g_autofree char *name = g_strdup(value);
    char *soft_text = jx_cut(name, '=');
    if (!soft_text)
        return jx_invalid(error, value, option->flag.value);
    const char *hard_text = jx_cut(soft_text, ':');
    gint64 soft, hard;
    if (!check_ulimit_name(name, error) ||
        !jx_read_integer(soft_text, -1, G_MAXINT64, &soft, error) ||
        !jx_read_integer(hard_text ? hard_text : soft_text, -1, G_MAXINT64, &hard, error))
        return false;
    if ((guint64)soft > (guint64)hard)
        return jx_fail(error, JX_ERROR_INVALID, "the soft limit of %s is above the hard one", name);

    json_t *limits = jx_json_at(spec->request, option->path);
    for (size_t i = json_array_size(limits); i-- > 0;) {
        if (g_str_equal(jx_json_string(json_array_get(limits, i), "Name"), name))
            json_array_remove(limits, i);
    }
    jx_json_append(
        spec->request, option->path,
        json_pack("{sssIsI}", "Name", name, "Soft", (json_int_t)soft, "Hard", (json_int_t)hard));
    return true;
}
