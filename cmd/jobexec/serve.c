#include "serve.h"

#include "command.h"

#include "base/caller.h"
#include "base/files.h"
#include "session/supervisor.h"
#include "ssh/ssh.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reads no byte beyond the request, since the session follows it. */
static bool copy_request(int to, GError **error)
{
    char block[JX_DATA_BLOCK];
    uint32_t left = 0;
    for (size_t i = 0; i < sizeof left; i++) {
        if (read(STDIN_FILENO, (char *)&left + i, 1) != 1)
            left = UINT32_MAX;
    }
    for (ssize_t count; left; left -= count) {
        count = left > JX_LARGEST_REQUEST ? 0 : read(STDIN_FILENO, block, MIN(left, sizeof block));
        if (count <= 0)
            return jx_fail(error, JX_ERROR_INVALID, "the client sent no command");
        if (!jx_write_all(to, block, count, "the command", error))
            return false;
    }
    return true;
}

/* Leaves the offset at the session's first messages, which the supervisor takes from there. */
static bool copy_opening(const char *word, int to, GError **error)
{
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(word, &length);
    uint32_t request_length;
    if (length < sizeof request_length)
        return jx_fail(error, JX_ERROR_INVALID, "the client sent no command");
    memcpy(&request_length, bytes, sizeof request_length);
    return jx_write_all(to, bytes + sizeof request_length, length - sizeof request_length,
                        "the command", error) &&
           lseek(to, request_length, SEEK_SET) >= 0;
}

/* Returns only on failure. `opening` may be NULL. */
static void become_supervisor(const char *opening, GError **error)
{
    closefrom(JX_REQUEST_FD);
    int request = memfd_create("request", 0);
    int input = open("/dev/null", O_RDWR);
    int program = memfd_create(JX_SUPERVISOR_NAME, MFD_CLOEXEC);
    if (request != JX_REQUEST_FD || input != JX_HOST_INPUT_FD) {
        jx_fail_errno(error, "cannot start the supervisor");
        return;
    }
    if (!(opening ? copy_opening(opening, request, error) : copy_request(request, error)) ||
        !jx_supervisor_write(program, error))
        return;
    fexecve(program, (char *[]){JX_SUPERVISOR_NAME, JX_MODE_SSH, NULL}, environ);
    jx_fail_errno(error, "cannot start the supervisor");
}

static int run_request(GError **error)
{
    g_autoptr(GMappedFile) request = g_mapped_file_new_from_fd(JX_REQUEST_FD, FALSE, error);
    if (!request)
        return JX_EXIT_FAILURE;
    jx_caller_adopt(g_mapped_file_get_contents(request), g_mapped_file_get_length(request));
    close(JX_REQUEST_FD);
    /* The shell that ssh started has set it, and we were started elsewhere. */
    g_autofree char *folder = g_get_current_dir();
    g_setenv("PWD", folder, TRUE);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    do {
        g_autofree char *number = g_strdup_printf("%u", words->len);
        g_ptr_array_add(words, (char *)jx_caller_value(JX_CALLER_WORD, number));
    } while (words->pdata[words->len - 1]);
    return jx_dispatch((const char *const *)words->pdata);
}

int jx_serve_main(char *const *words)
{
    const char *word = words[0];
    g_autoptr(GError) error = NULL;
    int code = JX_EXIT_FAILURE;
    if (g_strcmp0(word, JX_SERVE_REQUEST) == 0) {
        code = run_request(&error);
    } else if (!word) {
        jx_fail(&error, JX_ERROR_INVALID, "serve is only for `jobexec -H ssh://HOST` to call");
    } else {
        dprintf(STDOUT_FILENO, JX_SERVE_GREETING JX_SERVE_VERSION "\n");
        if (g_str_equal(word, JX_SERVE_VERSION))
            become_supervisor(words[1], &error);
    }
    if (error)
        fprintf(stderr, "jobexec: %s\n", error->message);
    return code;
}
