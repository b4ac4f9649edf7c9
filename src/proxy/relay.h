/* Accepts an engine's clients, and carries their bytes to it and back.
 *
 * A connection serves one request, so only its first bytes are parsed. Those of a call that
 * docker/client_call.h does not know pass unread, in both directions, with each half-close. For any
 * other call the handler decides when the request goes on, and when the reply does:
 *
 *     `requested` --> jx_exchange_forward() --> `replied` --> jx_exchange_finish()
 *          +--> jx_exchange_refuse(), or `abandoned`
 */
#pragma once

#include "base/json.h"
#include "docker/client_call.h"
#include "proxy/message.h"

#include <sys/socket.h>

typedef struct JxRelay JxRelay;
typedef struct JxExchange JxExchange;

/* It lasts for as long as the handler has the exchange. */
typedef struct {
    JxClientCall call;
    JxMessage *message;
    struct ucred peer;
} JxClientRequest;

typedef struct {
    /* Gives the `data` of the other two. It must not act on the exchange before it returns. */
    void *(*requested)(JxExchange *exchange, const JxClientRequest *request, void *data);
    /* The engine has answered; `status` is 0 if it broke off, and `json` may be NULL. This comes
     * even if the client has gone. The client of a wait has had the reply's head already. */
    void (*replied)(int status, const json_t *json, void *data);
    /* The exchange is gone: its client left before the request was forwarded, or during a wait; or
     * the relay is being freed. */
    void (*abandoned)(void *data);
} JxRelayEvents;

/* A socket with this mode and group (-1 for our own). It replaces one that nobody listens on. */
int jx_relay_listen(const char *path, mode_t mode, gid_t group, GError **error);

/* Takes over `listener`. `engine` is the path of its socket, and outlives the relay. */
JxRelay *jx_relay_new(int listener, const char *engine, const JxRelayEvents *events, void *data,
                      GError **error);
void jx_relay_free(JxRelay *relay);

/* None of these calls back from inside. */

/* `body` takes the place of the request's own, unless it is NULL. */
void jx_exchange_forward(JxExchange *exchange, const json_t *body);
/* These two end the handler's part. */
void jx_exchange_finish(JxExchange *exchange);
void jx_exchange_refuse(JxExchange *exchange, const GError *error);
