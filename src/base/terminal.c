#include "base/terminal.h"

#include "base/environment.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

struct JxRawMode {
    int fd;
    struct termios saved;
};

JxWindow jx_terminal_window(int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0 || !size.ws_row || !size.ws_col)
        return (JxWindow){.rows = 24, .columns = 80};
    return (JxWindow){.rows = size.ws_row, .columns = size.ws_col};
}

JxWindow jx_terminal_own_window(void)
{
    return jx_terminal_window(isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDIN_FILENO);
}

bool jx_terminal_is_live(int fd)
{
    return isatty(fd) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool jx_terminal_has_colour(int fd)
{
    return jx_terminal_is_live(fd) && !jx_getenv("NO_COLOR");
}

JxRawMode *jx_raw_mode_new(int fd)
{
    JxRawMode mode = {.fd = fd};
    /* A background job stops at the first call. Else it would save the shell's editing mode. */
    if (TEMP_FAILURE_RETRY(tcdrain(fd)) != 0 || tcgetattr(fd, &mode.saved) != 0)
        return NULL;
    struct termios raw = mode.saved;
    cfmakeraw(&raw);
    tcsetattr(fd, TCSANOW, &raw);
    return g_memdup2(&mode, sizeof mode);
}

void jx_raw_mode_free(JxRawMode *mode)
{
    if (mode)
        tcsetattr(mode->fd, TCSANOW, &mode->saved);
    g_free(mode);
}
