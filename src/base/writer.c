#include "base/writer.h"

#include "base/thread.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
    JxWrite write;
    int error_number;
    GList link;
} Item;

struct JxWriter {
    GSource source; /* is made ready when `finished` gets an item */
    JxCallback progressed;
    void *data;
    GThread *thread; /* NULL until the first write */
    size_t backlog;
    gint64 progressed_at;

    /* Shared with the thread. */
    GMutex lock;
    GCond changed;
    GQueue waiting, finished;
    Item *current;
    bool abandoned;
};

static void free_item(Item *item)
{
    g_free(item->write.bytes);
    g_free(item);
}

/* With the lock held. */
static void finish(JxWriter *writer, Item *item, int error_number)
{
    item->error_number = error_number;
    item->link.data = item;
    g_queue_push_tail_link(&writer->finished, &item->link);
    if (writer->finished.length == 1)
        g_source_set_ready_time(&writer->source, 0);
}

static void *work(void *data)
{
    JxWriter *writer = data;
    g_mutex_lock(&writer->lock);
    while (!writer->abandoned) {
        if (!writer->waiting.length) {
            g_cond_wait(&writer->changed, &writer->lock);
            continue;
        }
        Item *item = writer->current = g_queue_pop_head_link(&writer->waiting)->data;
        g_mutex_unlock(&writer->lock);
        int error_number = item->write.work(&item->write);
        g_mutex_lock(&writer->lock);
        /* The loop has left this thread behind, with the memory that it holds. */
        while (writer->abandoned)
            g_cond_wait(&writer->changed, &writer->lock);
        writer->current = NULL;
        finish(writer, item, error_number);
    }
    g_mutex_unlock(&writer->lock);
    return NULL;
}

static gboolean dispatch(GSource *source, GSourceFunc unused, void *unused_data)
{
    JxWriter *writer = (JxWriter *)source;
    g_mutex_lock(&writer->lock);
    g_source_set_ready_time(source, -1);
    GQueue finished = writer->finished;
    g_queue_init(&writer->finished);
    g_mutex_unlock(&writer->lock);

    writer->progressed_at = jx_now();
    while (finished.length) {
        Item *item = g_queue_pop_head_link(&finished)->data;
        writer->backlog -= sizeof *item + item->write.length;
        if (item->write.done && !g_source_is_destroyed(source))
            item->write.done(&item->write, item->error_number);
        free_item(item);
    }
    if (!g_source_is_destroyed(source))
        writer->progressed(writer->data);
    return G_SOURCE_CONTINUE;
}

JxWriter *jx_writer_new(JxCallback progressed, void *data)
{
    static GSourceFuncs functions = {.dispatch = dispatch};
    JxWriter *writer = (JxWriter *)g_source_new(&functions, sizeof(JxWriter));
    writer->progressed = progressed;
    writer->data = data;
    g_source_attach(&writer->source, g_main_context_get_thread_default());
    return writer;
}

void jx_writer_abandon(JxWriter *writer)
{
    g_mutex_lock(&writer->lock);
    if (writer->current && !writer->abandoned) {
        /* The thread keeps the item itself, so a copy without the bytes stands in for it. */
        Item *copy = g_memdup2(writer->current, sizeof(Item));
        copy->write.bytes = NULL;
        finish(writer, copy, ETIMEDOUT);
    }
    while (writer->waiting.length)
        finish(writer, g_queue_pop_head_link(&writer->waiting)->data, ETIMEDOUT);
    writer->abandoned = true;
    g_cond_signal(&writer->changed);
    g_mutex_unlock(&writer->lock);
}

bool jx_writer_free(JxWriter *writer)
{
    jx_writer_abandon(writer);
    g_source_destroy(&writer->source);
    while (writer->finished.length)
        free_item(g_queue_pop_head_link(&writer->finished)->data);
    if (writer->current)
        return false;
    if (writer->thread)
        g_thread_join(writer->thread);
    g_source_unref(&writer->source);
    return true;
}

void jx_writer_add(JxWriter *writer, JxWrite write)
{
    Item *item = g_new(Item, 1);
    *item = (Item){.write = write, .link.data = item};
    if (!writer->backlog)
        writer->progressed_at = jx_now();
    writer->backlog += sizeof *item + write.length;
    if (!writer->thread)
        writer->thread = jx_thread_start("writer", work, writer, NULL);

    g_mutex_lock(&writer->lock);
    if (writer->abandoned)
        finish(writer, item, ETIMEDOUT);
    else if (!writer->thread) /* At the limit on processes, late signals beat lost output. */
        finish(writer, item, write.work(&item->write));
    else
        g_queue_push_tail_link(&writer->waiting, &item->link);
    g_mutex_unlock(&writer->lock);
    g_cond_signal(&writer->changed);
}

size_t jx_writer_backlog(const JxWriter *writer)
{
    return writer->backlog;
}

gint64 jx_writer_stalled_ms(const JxWriter *writer)
{
    return writer->backlog ? jx_now() - writer->progressed_at : 0;
}

int jx_write_bytes(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes + done, length - done));
        if (count < 0)
            return errno;
        done += count;
    }
    return 0;
}
