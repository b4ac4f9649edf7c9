/* Tells the engine the size of a terminal. Requests that overlap can take effect in either order,
 * so one is sent at a time, and the newest size waits its turn. */
#pragma once

#include "base/terminal.h"
#include "docker/engine.h"

/* Starts as all zeros. */
typedef struct {
    JxEngine *engine;
    JxCall *call;
    char *waiting; /* the next request's path, or NULL */
} JxResizer;

typedef enum {
    JX_RESIZE_CONTAINER,
    JX_RESIZE_EXEC,
} JxResizeKind;

void jx_resizer_send(JxResizer *resizer, JxEngine *engine, JxResizeKind kind, const char *id,
                     JxWindow window);
void jx_resizer_clear(JxResizer *resizer);
