#include "record/command_writer.h"

#include "base/files.h"
#include "record/commit.h"
#include "record/history.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

struct JxCommandWriter {
    JxStateFolder *folder;
    char id[JX_ID_LENGTH + 1];
    /* These belong to the folder's thread while a write is queued. */
    int live, jobs;
    JxCommitQuestion *commit;
};

typedef struct {
    JxCommandWriter *writer;
    JxCommandWrite what;
    char *lines;
} Write;

JxCommandWriter *jx_command_writer_new(JxStateFolder *folder, const char *id)
{
    JxCommandWriter writer = {folder, .live = -1, .jobs = -1};
    g_strlcpy(writer.id, id, sizeof writer.id);
    return g_memdup2(&writer, sizeof writer);
}

bool jx_command_writer_create(JxCommandWriter *writer, const char *line, GError **error)
{
    g_autofree char *path = JX_STATE_PATH("live", writer->id);
    writer->live = jx_open_to_append(path, O_EXCL);
    if (writer->live < 0)
        return jx_fail_errno(error, "cannot create %s", path);
    if ((flock(writer->live, LOCK_EX) == 0 || jx_fail_errno(error, "cannot lock %s", path)) &&
        jx_append_lines(writer->live, line, error))
        return true;
    unlink(path);
    jx_close(&writer->live);
    return false;
}

void jx_command_writer_adopt(JxCommandWriter *writer, int lock)
{
    writer->live = fcntl(lock, F_DUPFD_CLOEXEC, 0);
}

int jx_command_writer_lock(JxCommandWriter *writer)
{
    return !writer->folder || jx_state_folder_wait(writer->folder) ? writer->live : -1;
}

static void write_own(const JxCommandWriter *writer, const char *line)
{
    /* On a full disk, the earlier lines make room. */
    if (!jx_append_lines(writer->live, line, NULL) && ftruncate(writer->live, 0) == 0)
        jx_append_lines(writer->live, line, NULL);
}

static void write_jobs(JxCommandWriter *writer, const char *lines)
{
    g_autofree char *path = JX_STATE_PATH("jobs", writer->id, "jobs");
    if (writer->jobs < 0 && writer->live >= 0)
        writer->jobs = jx_open_to_append(path, 0);
    jx_append_lines(writer->jobs, lines, NULL);
}

static void write_commit(JxCommandWriter *writer)
{
    g_autofree char *path = jx_commit_path(writer->id);
    if (writer->live >= 0 && !writer->commit)
        writer->commit = jx_ask_for_commit(path);
}

static void write_last(JxCommandWriter *writer, const char *line)
{
    if (line && writer->live >= 0) {
        write_own(writer, line);
        jx_move_to_history(line);
    }
    jx_close(&writer->live);
    jx_close(&writer->jobs);
    jx_commit_question_free(writer->commit);
    g_free(writer);
}

static void perform(void *data)
{
    g_autofree Write *write = data;
    g_autofree char *lines = write->lines;
    JxCommandWriter *writer = write->writer;
    switch (write->what) {
    case JX_WRITE_FIRST:
        jx_command_writer_create(writer, lines, NULL);
        break;
    case JX_WRITE_ANEW:
        jx_remove_live_files(writer->id);
        jx_command_writer_create(writer, lines, NULL);
        break;
    case JX_WRITE_OWN:
        write_own(writer, lines);
        break;
    case JX_WRITE_JOBS:
        write_jobs(writer, lines);
        break;
    case JX_WRITE_COMMIT:
        write_commit(writer);
        break;
    case JX_WRITE_LAST:
        write_last(writer, lines);
        break;
    }
}

void jx_command_write(JxCommandWriter *writer, JxCommandWrite what, const char *lines)
{
    Write *write = g_memdup2(&(Write){writer, what, g_strdup(lines)}, sizeof(Write));
    if (writer->folder)
        jx_state_folder_run(writer->folder, perform, write);
    else
        perform(write);
}
