/* Passes a stop signal to a job so that its trainer can save its work.
 *
 * The first process gets the signal. A shell does not pass a signal on, so a shell's children get
 * it as well. The children of any other program, such as a trainer's data loaders, get it only when
 * that program has gone, and so does a program that reads its pipe, such as tee. */
#pragma once

#include "tree.h"

typedef struct {
    Family family;
    int signal;       /* 0 until the stop has begun */
    Buffer at_start;  /* of TreeEntry: the family when it began */
    Buffer signalled; /* of TreeEntry */
} Stop;

/* Begins anew, unless the stop has begun with this signal already. */
void stop_begin(Stop *stop, int signal);
/* Signals the processes whose turn has come. False when none is left that is worth waiting for. */
bool stop_advance(Stop *stop);
void stop_clear(Stop *stop);
