/* An abstract socket named after a detached container, which the container's keeper holds for as
 * long as it is at work. */
#pragma once

/* The listening descriptor, or -1. */
int jx_keeper_socket_listen(const char *container);
/* Blocks until the keeper of a detached container that has stopped is done, if there is one. */
void jx_await_keeper(const char *container);
