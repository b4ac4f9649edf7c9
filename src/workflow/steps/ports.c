#include "workflow/steps/ports.h"

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A reservation is the name of an abstract socket: like a port, it belongs to the network
 * namespace and to no user, and needs no clean-up. */
struct JxPorts {
    GHashTable *sockets; /* descriptors, by name */
};

static void close_socket(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

JxPorts *jx_ports_new(void)
{
    JxPorts *ports = g_new(JxPorts, 1);
    ports->sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_socket);
    return ports;
}

void jx_ports_free(JxPorts *ports)
{
    g_hash_table_unref(ports->sockets);
    g_free(ports);
}

void jx_ports_release(JxPorts *ports)
{
    g_hash_table_remove_all(ports->sockets);
}

/* False only if another job holds it; any other trouble is the engine's to report. */
static bool reserve(JxPorts *ports, unsigned port, const char *protocol)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *name = address.sun_path + 1;
    snprintf(name, sizeof address.sun_path - 1, "jobexec-port-%u%s", port, protocol);
    if (g_hash_table_contains(ports->sockets, name))
        return true;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        jx_close(&fd);
        return errno != EADDRINUSE;
    }
    g_hash_table_insert(ports->sockets, g_strdup(name), GINT_TO_POINTER(fd));
    return true;
}

unsigned jx_ports_reserve(JxPorts *ports, json_t *request, bool movable)
{
    unsigned taken = 0;
    const char *inner;
    json_t *bindings;
    json_object_foreach(jx_json_at(request, "HostConfig.PortBindings"), inner, bindings) {
        for (size_t i = 0; i < json_array_size(bindings); i++) {
            json_t *binding = json_array_get(bindings, i);
            const char *text = jx_json_string(binding, "HostPort");
            guint64 port;
            if (!text || !g_ascii_string_to_unsigned(text, 10, 1, G_MAXUINT16, &port, NULL) ||
                reserve(ports, port, strchrnul(inner, '/')))
                continue;
            taken = port;
            if (movable)
                json_object_set_new(binding, "HostPort", json_string(""));
        }
    }
    return taken;
}
