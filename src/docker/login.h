/* The user's login for a registry, from where the Docker CLI would take it. */
#pragma once

#include "base/program.h"
#include "docker/endpoint.h"

/* Owns its members. */
typedef struct {
    char *server;  /* the key that Docker files the registry under */
    char *header;  /* "X-Registry-Auth: ...", or NULL for no login */
    char *basic;   /* the same for a registry itself, "Basic ...", if it has a password; or NULL */
    char *program; /* the credential program to ask, with `server` on its stdin; or NULL */
} JxLogin;

void jx_login_init(JxLogin *login, const char *registry);
void jx_login_clear(JxLogin *login);

void jx_login_set(JxLogin *login, const char *username, const char *password);
/* Sets `header`, `program` or neither. */
bool jx_login_find(JxLogin *login, const JxEndpoint *endpoint, GError **error);
/* Sets `header` from the program's answer, unless it knows no login. */
bool jx_login_take_answer(JxLogin *login, const JxProgramResult *result, GError **error);
