#include "docker/pull_view.h"

#include "base/environment.h"
#include "base/terminal.h"
#include "base/units.h"

#include <string.h>

enum {
    BAR_WIDTH = 20,
    WORDS_WIDTH = sizeof "1000 MiB of 1000 MiB+, 10/10 layers" - 1,
    SHORTEST_NAME = 12,
    FIRST_LOG_MS = 5 * 1000,
    LONGEST_LOG_GAP_MS = 120 * 1000,
};

typedef struct {
    char *image;
    JxPullProgress progress; /* without its strings */
    gint64 next_log_ms;
} Row;

struct JxPullView {
    JxSink *sink;
    int fd;
    bool live, colour, folds, in_group;
    GPtrArray *rows; /* the pulls that have not ended */
    unsigned drawn;  /* lines of bars above the cursor */
};

static void row_free(void *data)
{
    Row *row = data;
    g_free(row->image);
    g_free(row);
}

JxPullView *jx_pull_view_new(JxSink *sink, int fd)
{
    JxPullView *view = g_new(JxPullView, 1);
    *view = (JxPullView){
        .sink = sink,
        .fd = fd,
        .live = jx_terminal_is_live(fd),
        .colour = jx_terminal_has_colour(fd),
        .rows = g_ptr_array_new_with_free_func(row_free),
    };
    view->folds = !view->live && jx_in_github_actions();
    return view;
}

static char *describe(const JxPullProgress *progress)
{
    if (!progress->layers)
        return g_strdup("waiting for the registry");
    if (progress->extracting)
        return g_strdup_printf("extracting, %u/%u layers", progress->layers_done, progress->layers);
    g_autofree char *bytes = jx_format_size(progress->bytes);
    g_autofree char *total = jx_format_size(progress->bytes_total);
    return g_strdup_printf("%s of %s%s, %u/%u layers", bytes, total,
                           progress->layers_unsized ? "+" : "", progress->layers_done,
                           progress->layers);
}

/* Layers of unknown size count as average ones, so that the bar is not full too soon. */
static double share_done(const JxPullProgress *progress)
{
    if (!progress->bytes_total)
        return 0;
    double sized = (double)(progress->layers - progress->layers_unsized) / progress->layers;
    return sized * (double)progress->bytes / (double)progress->bytes_total;
}

/* The width is the same for all rows, so that the bars line up. */
static int name_width(const JxPullView *view)
{
    size_t longest = 0;
    for (guint i = 0; i < view->rows->len; i++)
        longest = MAX(longest, strlen(((const Row *)view->rows->pdata[i])->image));
    return (int)longest;
}

/* A line that wrapped would throw off the count of lines to go back over. */
static void append_bar(GString *frame, const JxPullView *view, const Row *row, int columns)
{
    const JxPullProgress *progress = &row->progress;
    g_autofree char *words = describe(progress);
    int length = (int)strlen(row->image);
    int room = columns - 1 - (BAR_WIDTH + 4) - MAX((int)strlen(words), WORDS_WIDTH);
    if (room < SHORTEST_NAME) {
        g_autofree char *line = g_strdup_printf("%s %s", words, row->image);
        g_string_append_printf(frame, "%.*s\r\n", columns - 1, line);
        return;
    }
    if (length > room)
        g_string_append_printf(frame, "...%s", row->image + length - (room - 3));
    else
        g_string_append_printf(frame, "%-*s", MIN(room, name_width(view)), row->image);

    double share = share_done(progress);
    g_string_append(frame, view->colour ? " [\033[36m" : " [");
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append_c(frame, i < (int)(share * BAR_WIDTH) ? '=' : ' ');
    g_string_append_printf(frame, "%s] %s\r\n", view->colour ? "\033[0m" : "", words);
}

/* Writes the line, if there is one, and the bars below it. The terminal may be in raw mode. */
static void draw(JxPullView *view, const char *line)
{
    g_autoptr(GString) frame = g_string_new(NULL);
    if (view->drawn)
        g_string_append_printf(frame, "\r\033[%uA\033[J", view->drawn);
    if (line)
        g_string_append_printf(frame, "jobexec: %s%s", line, view->live ? "\r\n" : "\n");
    if (view->live) {
        JxWindow window = jx_terminal_window(view->fd);
        view->drawn = MIN(view->rows->len, window.rows - 1U);
        for (unsigned i = 0; i < view->drawn; i++)
            append_bar(frame, view, view->rows->pdata[i], window.columns);
    }
    jx_sink_write(view->sink, frame->str, frame->len);
}

static void end_group(JxPullView *view)
{
    if (view->in_group)
        jx_sink_printf(view->sink, "::endgroup::\n");
    view->in_group = false;
}

static Row *add_row(JxPullView *view, const char *image)
{
    Row *row = g_new(Row, 1);
    *row = (Row){.image = g_strdup(image), .next_log_ms = FIRST_LOG_MS};
    g_ptr_array_add(view->rows, row);
    if (view->folds && !view->in_group) {
        jx_sink_printf(view->sink, "::group::Pull %s\n", image);
        view->in_group = true;
    }
    if (!view->live)
        jx_sink_printf(view->sink, "jobexec: pulling %s\n", image);
    return row;
}

static Row *find_row(const JxPullView *view, const char *image)
{
    for (guint i = 0; i < view->rows->len; i++) {
        Row *row = view->rows->pdata[i];
        if (g_str_equal(row->image, image))
            return row;
    }
    return NULL;
}

static char *summarise(const JxPullView *view, const JxPullProgress *progress)
{
    g_autofree char *time = jx_format_duration(progress->elapsed_ms);
    g_autofree char *size = jx_format_size(progress->bytes_total);
    GString *line = g_string_new(NULL);
    if (progress->up_to_date)
        g_string_printf(line, "%s is up to date", progress->image);
    else if (progress->bytes_total)
        g_string_printf(line, "pulled %s, %s in %s", progress->image, size, time);
    else
        g_string_printf(line, "pulled %s in %s", progress->image, time);
    /* A log needs the digest to say what ran. On a terminal it would only wrap the line. */
    if (progress->digest && !view->live)
        g_string_append_printf(line, " (%s)", progress->digest);
    return g_string_free(line, FALSE);
}

/* The time between lines doubles, so that even an hour's pull takes few lines. */
static void log_progress(JxPullView *view, Row *row)
{
    gint64 elapsed = row->progress.elapsed_ms;
    if (elapsed < row->next_log_ms)
        return;
    row->next_log_ms = elapsed + MIN(elapsed, LONGEST_LOG_GAP_MS);
    g_autofree char *words = describe(&row->progress);
    jx_sink_printf(view->sink, "jobexec: pulling %s: %s\n", row->image, words);
}

void jx_pull_view_update(JxPullView *view, const JxPullProgress *progress)
{
    Row *row = find_row(view, progress->image);
    if (progress->stage == JX_PULL_SUCCEEDED || progress->stage == JX_PULL_FAILED) {
        /* Jobs that share a pull each report its end. */
        if (!row)
            return;
        g_ptr_array_remove(view->rows, row);
        g_autofree char *line =
            progress->stage == JX_PULL_SUCCEEDED ? summarise(view, progress) : NULL;
        draw(view, line);
        if (!view->rows->len)
            end_group(view);
        return;
    }
    if (!row)
        row = add_row(view, progress->image);
    row->progress = *progress;
    row->progress.image = row->progress.digest = NULL;
    if (!view->live)
        log_progress(view, row);
    else if (jx_sink_is_empty(view->sink))
        draw(view, NULL);
}

void jx_pull_view_notice(JxPullView *view, const char *text)
{
    draw(view, text);
}

void jx_pull_view_free(JxPullView *view)
{
    if (!view)
        return;
    g_ptr_array_set_size(view->rows, 0);
    draw(view, NULL);
    end_group(view);
    g_ptr_array_unref(view->rows);
    g_free(view);
}
