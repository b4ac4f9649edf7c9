/* Networks, ports and names. */
#include "spec/network.h"

#include "spec/draft.h"
#include "spec/values.h"

#include <arpa/inet.h>
#include <string.h>

static bool check_address(const char *text, GError **error)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1 ||
           jx_invalid(error, text, "an IP address");
}

static char *strip_brackets(char *text)
{
    if (*text != '[' || !g_str_has_suffix(text, "]"))
        return text;
    text[strlen(text) - 1] = '\0';
    return text + 1;
}

JX_SETTER(jx_add_address)
{
    return check_address(value, error) && jx_add_text(spec, option, value, error);
}

JX_SETTER(jx_add_host)
{
    g_autofree char *name = g_strdup(value);
    char *address = jx_cut(name, strchr(name, '=') ? '=' : ':');
    if (!address || !*name || strchr(name, ':'))
        return jx_invalid(error, value, option->flag.value);
    address = strip_brackets(address);
    if (!g_str_equal(address, "host-gateway") && !check_address(address, error))
        return false;
    g_autofree char *entry = g_strconcat(name, ":", address, NULL);
    return jx_add_text(spec, option, entry, error);
}

typedef struct {
    gint64 first, last;
} PortRange;

static bool read_range(char *text, PortRange *range, GError **error)
{
    const char *last = jx_cut(text, '-');
    return jx_read_integer(text, 0, G_MAXUINT16, &range->first, error) &&
           jx_read_integer(last ? last : text, range->first, G_MAXUINT16, &range->last, error);
}

/* PORT[-PORT][/PROTOCOL]; gives the protocol. */
static char *read_ports(char *text, PortRange *range, GError **error)
{
    const char *given = jx_cut(text, '/');
    g_autofree char *protocol = g_ascii_strdown(given && *given ? given : "tcp", -1);
    if (!jx_is_one_of(protocol, "tcp|udp|sctp")) {
        jx_invalid(error, protocol, "tcp, udp or sctp");
        return NULL;
    }
    return read_range(text, range, error) ? g_steal_pointer(&protocol) : NULL;
}

/* Gives the port's key in the request. */
static char *expose(JxSpec *spec, gint64 port, const char *protocol)
{
    char *key = g_strdup_printf("%d/%s", (int)port, protocol);
    json_object_set_new(jx_json_ensure_object(spec->request, "ExposedPorts"), key, json_object());
    return key;
}

JX_SETTER(jx_add_exposed_port)
{
    g_autofree char *text = g_strdup(value);
    PortRange range;
    g_autofree char *protocol = read_ports(text, &range, error);
    if (!protocol)
        return false;
    for (gint64 port = range.first; port <= range.last; port++)
        g_free(expose(spec, port, protocol));
    return true;
}

/* Turns published=8080,target=80,protocol=udp into the short form. */
static char *shorten_publish(const char *text, GError **error)
{
    g_auto(GStrv) keys = g_strsplit(text, ",", -1);
    const char *published = "", *target = "", *protocol = "tcp";
    for (char **key = keys; *key; key++) {
        const char *value = jx_cut(*key, '=');
        if (value && g_str_equal(*key, "published")) {
            published = value;
        } else if (value && g_str_equal(*key, "target")) {
            target = value;
        } else if (value && g_str_equal(*key, "protocol")) {
            protocol = value;
        } else {
            jx_invalid(error, *key, "published=PORT, target=PORT or protocol=NAME");
            return NULL;
        }
    }
    return g_strdup_printf("%s:%s/%s", published, target, protocol);
}

/* Cuts the last field off, or takes the only one and leaves *text empty. */
static char *take_last(char **text)
{
    char *colon = strrchr(*text, ':');
    char *field = colon ? colon + 1 : *text;
    if (colon)
        *colon = '\0';
    else
        *text += strlen(*text);
    return field;
}

static char *host_port(PortRange host, PortRange inner, gint64 port)
{
    if (host.first < 0)
        return g_strdup("");
    if (inner.first == inner.last && host.first != host.last)
        return g_strdup_printf("%d-%d", (int)host.first, (int)host.last);
    return g_strdup_printf("%d", (int)(host.first + port - inner.first));
}

JX_SETTER(jx_add_published_port)
{
    g_autofree char *text = strchr(value, '=') ? shorten_publish(value, error) : g_strdup(value);
    if (!text)
        return false;
    char *address = text;
    PortRange inner, host = {-1, -1};
    g_autofree char *protocol = read_ports(take_last(&address), &inner, error);
    char *host_text = take_last(&address);
    address = strip_brackets(address);
    if (!protocol || (*host_text && !read_range(host_text, &host, error)) ||
        (*address && !check_address(address, error)))
        return false;
    if (*host_text && inner.first != inner.last &&
        host.last - host.first != inner.last - inner.first)
        return jx_invalid(error, value, "a pair of ranges of the same length");

    json_t *bindings = jx_json_ensure_object(spec->request, "HostConfig.PortBindings");
    for (gint64 port = inner.first; port <= inner.last; port++) {
        g_autofree char *key = expose(spec, port, protocol);
        g_autofree char *outer = host_port(host, inner, port);
        jx_json_append(bindings, key, json_pack("{ssss}", "HostIp", address, "HostPort", outer));
    }
    return true;
}

/* NAME, or name=NAME,alias=...; fills in the endpoint's settings and gives the name. */
static char *read_network(const char *text, json_t *endpoint, GError **error)
{
    if (!strchr(text, '='))
        return g_strdup(text);
    g_auto(GStrv) keys = jx_split_fields(text, error);
    if (!keys)
        return NULL;
    const char *name = NULL;
    for (char **key = keys; *key; key++) {
        const char *value = jx_cut(*key, '=');
        if (!value || !*value || !jx_is_one_of(*key, "name|alias|ip|ip6")) {
            jx_invalid(error, *key, "name=NETWORK, alias=NAME, ip=ADDRESS or ip6=ADDRESS");
            return NULL;
        }
        if (g_str_equal(*key, "name"))
            name = value;
        else if (g_str_equal(*key, "alias"))
            jx_json_append(endpoint, "Aliases", json_string(value));
        else if (!check_address(value, error))
            return NULL;
        else
            jx_json_set(endpoint,
                        g_str_equal(*key, "ip") ? "IPAMConfig.IPv4Address"
                                                : "IPAMConfig.IPv6Address",
                        json_string(value));
    }
    if (!name)
        jx_fail(error, JX_ERROR_INVALID, "name=NETWORK is missing");
    return g_strdup(name);
}

JX_SETTER(jx_check_network)
{
    if (!*value)
        return jx_invalid(error, value, "a network's name; write 'default' for the usual one");
    json_auto_t *endpoint = json_object();
    g_autofree char *name = read_network(value, endpoint, error);
    return name != NULL;
}

static bool is_built_in(const char *network)
{
    return jx_is_one_of(network, "default|bridge|host|none") ||
           g_str_has_prefix(network, "container:");
}

bool jx_finish_networks(JxSpec *spec, GError **error)
{
    g_autofree const char **networks = jx_draft_top_values(spec->draft, "network");
    g_autofree const char **aliases = jx_draft_values(spec->draft, "network-alias");
    bool several = networks[0] && networks[1];
    json_auto_t *endpoints = json_object();
    for (size_t i = 0; i == 0 || (several && networks[i]); i++) {
        json_auto_t *endpoint = json_object();
        g_autofree char *name =
            read_network(networks[i] ? networks[i] : "default", endpoint, error);
        if (i == 0)
            jx_json_set(spec->request, "HostConfig.NetworkMode", json_string(name));
        for (const char **alias = aliases; i == 0 && *alias; alias++)
            jx_json_append(endpoint, "Aliases", json_string(*alias));
        if (is_built_in(name) && json_object_size(endpoint))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--network-alias and fixed addresses need a --network of your own, "
                           "not '%s'",
                           name);
        if (several && (is_built_in(name) || json_object_get(endpoints, name)))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--network: '%s' cannot be joined with the other networks given", name);
        if (several || json_object_size(endpoint))
            json_object_set(endpoints, name, endpoint);
    }
    if (json_object_size(endpoints))
        jx_json_set(spec->request, "NetworkingConfig.EndpointsConfig", json_incref(endpoints));
    return true;
}
