/* The caller's terminal. */
#pragma once

#include "base/error.h"

typedef struct {
    unsigned short rows, columns;
} JxWindow;

/* 24 by 80 when `fd` is no terminal, or does not say. */
JxWindow jx_terminal_window(int fd);
/* The window of stdout, or of stdin if stdout is no terminal. */
JxWindow jx_terminal_own_window(void);
/* A terminal that can move its cursor: progress bars and live views are welcome. */
bool jx_terminal_is_live(int fd);
/* The same, and NO_COLOR is not set. */
bool jx_terminal_has_colour(int fd);

/* Raw mode, until it is freed. NULL when `fd` is no terminal. */
typedef struct JxRawMode JxRawMode;
JxRawMode *jx_raw_mode_new(int fd);
void jx_raw_mode_free(JxRawMode *mode);
