/* Finds containers and networks by their labels, and tears them down. Labels serve where a record
 * cannot: for another user's dead job, and for what a job's steps have started. */
#pragma once

#include "base/loop.h"
#include "docker/engine.h"

/* Removes the scope's containers, kept and detached ones too, and then its networks. */
void jx_purge_scope(JxEngine *engine, const char *scope, JxDone done, void *data);
/* The same for every scope whose owner is provably dead. A kept container of such an owner is
 * stopped, or removed if it was never started. */
void jx_purge_abandoned(JxEngine *engine, JxDone done, void *data);
/* The same for the container with this name, which also goes if it belongs to the record `job`. */
void jx_purge_name(JxEngine *engine, const char *name, const char *job, JxDone done, void *data);
/* jx_purge_abandoned() for a command: it blocks. Given `found`, it changes nothing, and adds a
 * phrase for each thing that it would tear down. */
void jx_purge_and_wait(JxEngine *engine, GPtrArray *found);
