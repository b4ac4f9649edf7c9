#include "docker/pull_stream.h"

#include "base/text.h"
#include "http/json_lines.h"

#include <string.h>

enum {
    LAYER_LIMIT = 4096
};
#define LAYER_SIZE_LIMIT ((gint64)1 << 48)

typedef enum {
    LAYER_WAITING,
    LAYER_DOWNLOADING,
    LAYER_DOWNLOADED,
    LAYER_EXTRACTING,
    LAYER_DONE,
} LayerState;

typedef struct {
    LayerState state;
    gint64 position; /* within the state */
    gint64 size;
} Layer;

struct JxPullStream {
    JxJsonLines lines;
    GHashTable *layers; /* by id */
    char *digest;
    bool summarised, up_to_date;
};

static const struct {
    const char *status;
    LayerState state;
} layer_states[] = {
    {"Pulling fs layer", LAYER_WAITING},     {"Waiting", LAYER_WAITING},
    {"Downloading", LAYER_DOWNLOADING},      {"Verifying Checksum", LAYER_DOWNLOADED},
    {"Download complete", LAYER_DOWNLOADED}, {"Extracting", LAYER_EXTRACTING},
    {"Pull complete", LAYER_DONE},           {"Already exists", LAYER_DONE},
};

JxPullStream *jx_pull_stream_new(void)
{
    JxPullStream *stream = g_new0(JxPullStream, 1);
    stream->layers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return stream;
}

void jx_pull_stream_free(JxPullStream *stream)
{
    if (!stream)
        return;
    jx_json_lines_clear(&stream->lines);
    g_hash_table_unref(stream->layers);
    g_free(stream->digest);
    g_free(stream);
}

static gint64 size_at(const json_t *message, const char *path)
{
    gint64 size = jx_json_integer(message, path);
    return CLAMP(size, 0, LAYER_SIZE_LIMIT);
}

/* Some engines repeat a layer's figures while nothing arrives, which is not progress. */
static bool move_layer(JxPullStream *stream, const char *id, LayerState state,
                       const json_t *message)
{
    gint64 position = size_at(message, "progressDetail.current");
    Layer *layer = g_hash_table_lookup(stream->layers, id);
    if (layer && layer->state == state && layer->position == position)
        return false;
    if (!layer) {
        if (g_hash_table_size(stream->layers) == LAYER_LIMIT)
            return true;
        layer = g_new0(Layer, 1);
        g_hash_table_insert(stream->layers, g_strdup(id), layer);
    }
    layer->state = state;
    layer->position = position;
    if (state == LAYER_DOWNLOADING || !layer->size)
        layer->size = size_at(message, "progressDetail.total");
    return true;
}

/* Returns whether the pull has made progress. */
static bool take_status(JxPullStream *stream, const char *status, const json_t *message)
{
    const char *id = jx_json_string(message, "id");
    for (size_t i = 0; id && i < G_N_ELEMENTS(layer_states); i++) {
        if (g_str_equal(status, layer_states[i].status))
            return move_layer(stream, id, layer_states[i].state, message);
    }
    if (g_str_has_prefix(status, "Digest: ")) {
        g_free(stream->digest);
        stream->digest = jx_printable(status + strlen("Digest: "));
        stream->summarised = true;
    } else if (g_str_has_prefix(status, "Status: ")) {
        stream->up_to_date = g_str_has_prefix(status, "Status: Image is up to date");
        stream->summarised = true;
    }
    return true;
}

bool jx_pull_stream_feed(JxPullStream *stream, const char *bytes, size_t length, bool *moved,
                         GError **error)
{
    jx_json_lines_feed(&stream->lines, bytes, length);
    GError *broken = NULL;
    for (json_t *next; (next = jx_json_lines_next(&stream->lines, &broken));) {
        json_auto_t *message = next;
        const char *fault = jx_json_string(message, "errorDetail.message");
        if (!fault)
            fault = jx_json_string(message, "error");
        if (fault || json_object_size(json_object_get(message, "errorDetail"))) {
            g_autofree char *shown = jx_printable(fault ? fault : "the engine gave no reason");
            return jx_fail(error, JX_ERROR_FAILED, "%s", shown);
        }
        const char *status = jx_json_string(message, "status");
        if (status && take_status(stream, status, message))
            *moved = true;
    }
    if (broken)
        g_propagate_error(error, broken);
    return !broken;
}

void jx_pull_stream_measure(const JxPullStream *stream, JxPullProgress *progress)
{
    unsigned downloaded = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, stream->layers);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const Layer *layer = value;
        progress->layers++;
        progress->layers_done += layer->state == LAYER_DONE;
        downloaded += layer->state >= LAYER_DOWNLOADED;
        progress->layers_unsized += !layer->size && layer->state < LAYER_DOWNLOADED;
        progress->bytes_total += layer->size;
        progress->bytes +=
            layer->state >= LAYER_DOWNLOADED ? layer->size : MIN(layer->position, layer->size);
    }
    progress->extracting = downloaded && downloaded == progress->layers;
    progress->digest = stream->digest;
    progress->up_to_date = stream->up_to_date;
}

bool jx_pull_stream_end(JxPullStream *stream, JxPullProof proof, GError **error)
{
    bool moved = false;
    if (!jx_pull_stream_feed(stream, "\n", 1, &moved, error))
        return false;
    JxPullProgress progress = {0};
    jx_pull_stream_measure(stream, &progress);
    bool complete = progress.layers && progress.layers_done == progress.layers;
    return proof == JX_PULL_PROOF_NONE || stream->summarised ||
           (proof == JX_PULL_PROOF_LAYERS && complete) ||
           jx_fail(error, JX_ERROR_UNREACHABLE, "the engine's stream was cut before its end");
}
