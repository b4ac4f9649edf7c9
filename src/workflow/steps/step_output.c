#include "workflow/steps/step_output.h"

#include "base/files.h"
#include "workflow/steps/command_scanner.h"

#include <string.h>

enum {
    MAX_MATCHER_BYTES = 1 << 20
};

typedef struct Handler Handler;

/* The step's stdout or stderr. */
typedef struct {
    JxStepOutput *output;
    JxScanner *scanner;
    JxMaskStream *mask; /* in the log, the other stream's text may cut a secret in two */
    JxMatching *matching;
} Stream;

typedef enum {
    PIECE_TEXT,
    PIECE_COMMAND,
    PIECE_RESUME, /* the token that ends ::stop-commands:: */
} PieceKind;

/* Output that has been scanned, and waits for its turn. */
typedef struct {
    PieceKind kind;
    Stream *stream;
    GString *text; /* for a command its data, or NULL if that is too long */
    const Handler *handler;
    json_t *properties;
} Piece;

struct JxStepOutput {
    JxStep *step;
    const JxPathMap *own_mounts;
    JxJobLog *log;
    const JxWorkflowSettings *settings;
    Stream out, err;
    GArray *pieces;           /* of Piece */
    guint earlier_pieces;     /* how many of them came before the current round */
    const Stream *line_owner; /* the stream that has left the log's last line open, or NULL */
    char *resume_token;       /* while ::stop-commands:: is in force */
    unsigned waiting_resumes; /* among the pieces */
    bool echo;
};

struct Handler {
    const char *name;
    void (*run)(JxStepOutput *output, const Handler *handler, const JxStepCommand *command);
    const char *word; /* a label for the log, or the file that has replaced the command */
    bool quiet;       /* ::echo::on does not repeat it */
    /* For a command that must act as soon as it is read. `run` follows only if this refuses. */
    bool (*run_at_once)(JxStepOutput *output, const char *data);
};

static const Handler *find_handler(const char *name);

static void refuse(JxStepOutput *output, const Handler *handler, const char *why)
{
    jx_step_fail(output->step, 1, "wrote a bad ::%s:: command: %s", handler->name, why);
}

static bool is_given_secret(const JxRunningJob *job, const char *value)
{
    const char *name;
    json_t *secret;
    json_object_foreach(job->secrets, name, secret) {
        if (g_strcmp0(json_string_value(secret), value) == 0)
            return true;
    }
    return false;
}

static bool add_mask(JxStepOutput *output, const char *value)
{
    if (!value[strspn(value, " \t\r\n")])
        return false;
    jx_masker_add(output->settings->masker, value);
    JxRunningJob *job = output->step->job;
    job->has_own_masks |= !is_given_secret(job, value);
    return true;
}

static void warn_of_empty_mask(JxStepOutput *output, const Handler *handler,
                               const JxStepCommand *command)
{
    jx_job_log_line(output->log, "Warning: ::add-mask:: was given nothing to mask");
}

static void debug(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    if (output->settings->debug)
        jx_job_log_line(output->log, "Debug: %s", command->data);
}

static void annotate(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    const json_t *given = command->properties;
    const char *workspace = output->step->job->folder->paths.workspace;
    const char *file = jx_json_string(given, "file"), *line = jx_json_string(given, "line");
    JxAnnotation annotation = {
        .severity = handler->word,
        .message = command->data,
        .file = file && jx_path_within(file, workspace) ? jx_path_below(file, workspace) : file,
        .line = line ? line : jx_json_string(given, "endline"),
        .column = jx_json_string(given, "col"),
        .title = jx_json_string(given, "title"),
    };
    jx_job_log_annotate(output->log, &annotation);
}

static void open_group(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    jx_job_log_line(output->log, "> %s", command->data);
}

static void use_matcher_file(JxStepOutput *output, const Handler *handler, const char *file,
                             bool (*use)(JxMatchers *, const char *, GError **))
{
    const JxRunningJob *job = output->step->job;
    g_autofree char *outside = jx_path_map_outside(output->own_mounts, file);
    g_autofree char *given = jx_work_folder_inside(job->folder, outside ? outside : file);
    g_autofree char *path = g_canonicalize_filename(given, job->folder->paths.workspace);
    g_autoptr(GError) error = NULL;
    g_autofree char *text = jx_work_folder_read(job->folder, path, MAX_MATCHER_BYTES, &error);
    if (text && !use(job->matchers, text, &error))
        g_prefix_error(&error, "%s: ", file);
    if (error)
        refuse(output, handler, error->message);
}

static void add_matcher(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    if (*command->data)
        use_matcher_file(output, handler, command->data, jx_matchers_add);
    else
        jx_job_log_line(output->log, "Warning: ::add-matcher:: needs a file");
}

static void remove_matcher(JxStepOutput *output, const Handler *handler,
                           const JxStepCommand *command)
{
    const char *owner = jx_json_string(command->properties, "owner");
    if (!owner == !*command->data)
        jx_job_log_line(output->log, "Warning: ::remove-matcher:: needs an owner or a file");
    else if (owner)
        jx_matchers_remove(output->step->job->matchers, owner);
    else
        use_matcher_file(output, handler, command->data, jx_matchers_remove_listed);
}

/* A log has no folding, so the end of a group changes nothing. */
static void do_nothing(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
}

static void set_echo(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    g_autofree char *value = g_strstrip(g_ascii_strdown(command->data, -1));
    output->echo = g_str_equal(value, "on");
    if (!output->echo && !g_str_equal(value, "off"))
        refuse(output, handler, "it takes on or off");
}

/* Whether our own environment or the step's turns one of the runner's switches on. */
static bool is_switched_on(const JxStep *step, const char *name)
{
    const char *own = jx_json_string(step->env, name);
    const char *values[] = {g_getenv(name), own ? own : jx_json_string(step->job->env, name)};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        if (values[i] && (!g_ascii_strcasecmp(values[i], "true") || g_str_equal(values[i], "1")))
            return true;
    }
    return false;
}

static bool stop_commands(JxStepOutput *output, const char *token)
{
    if ((!*token || find_handler(token) || !g_ascii_strcasecmp(token, "pause-logging")) &&
        !is_switched_on(output->step, "ACTIONS_ALLOW_UNSECURE_STOPCOMMAND_TOKENS"))
        return false;
    output->resume_token = g_strdup(token);
    if (strlen(token) > 6)
        jx_masker_add(output->settings->masker, token);
    return true;
}

static void refuse_token(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    refuse(output, handler, "its token must be a word that the output cannot guess");
}

static const char *require_name(JxStepOutput *output, const Handler *handler,
                                const JxStepCommand *command)
{
    const char *name = jx_json_string(command->properties, "name");
    if (!name)
        refuse(output, handler, "it needs name=NAME");
    return name;
}

static void store(JxStepOutput *output, const Handler *handler, const JxStepCommand *command,
                  json_t *values)
{
    jx_job_log_line(output->log, "Warning: ::%s:: is deprecated; write to $%s", handler->name,
                    handler->word);
    const char *name = require_name(output, handler, command);
    json_auto_t *value = json_string(command->data);
    if (name)
        jx_step_store(values, name, value);
}

static void set_output(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    store(output, handler, command, output->step->outputs);
}

static void save_state(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    store(output, handler, command, output->step->saved_state);
}

static bool allow_unsecure(JxStepOutput *output, const Handler *handler)
{
    static const char SWITCH[] = "ACTIONS_ALLOW_UNSECURE_COMMANDS";
    if (is_switched_on(output->step, SWITCH))
        return true;
    g_autofree char *why =
        g_strdup_printf("it is turned off; write to $%s, or set %s to true", handler->word, SWITCH);
    refuse(output, handler, why);
    return false;
}

static void set_env(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    const char *name =
        allow_unsecure(output, handler) ? require_name(output, handler, command) : NULL;
    if (name)
        jx_running_job_set_env(output->step->job, name, command->data);
}

static void add_path(JxStepOutput *output, const Handler *handler, const JxStepCommand *command)
{
    if (!allow_unsecure(output, handler))
        return;
    if (*command->data)
        jx_running_job_add_path(output->step->job, command->data);
    else
        refuse(output, handler, "it needs a folder");
}

static const Handler HANDLERS[] = {
    {"add-mask", warn_of_empty_mask, .quiet = true, .run_at_once = add_mask},
    {"debug", debug, .quiet = true},
    {"notice", annotate, "Notice", true},
    {"warning", annotate, "Warning", true},
    {"error", annotate, "Error", true},
    {"group", open_group},
    {"endgroup", do_nothing},
    {"add-matcher", add_matcher},
    {"remove-matcher", remove_matcher},
    {"echo", set_echo},
    {"stop-commands", refuse_token, .quiet = true, .run_at_once = stop_commands},
    {"set-output", set_output, "GITHUB_OUTPUT"},
    {"save-state", save_state, "GITHUB_STATE"},
    {"set-env", set_env, "GITHUB_ENV"},
    {"add-path", add_path, "GITHUB_PATH"},
};

static const Handler *find_handler(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(HANDLERS); i++) {
        if (!g_ascii_strcasecmp(name, HANDLERS[i].name))
            return &HANDLERS[i];
    }
    return NULL;
}

/* Scanning */

static void add_piece(Stream *stream, Piece piece)
{
    piece.stream = stream;
    g_array_append_val(stream->output->pieces, piece);
}

static void on_text(const char *bytes, size_t length, void *stream)
{
    add_piece(stream, (Piece){PIECE_TEXT, .text = g_string_new_len(bytes, (gssize)length)});
}

static bool on_command(const JxStepCommand *command, void *data)
{
    Stream *stream = data;
    JxStepOutput *output = stream->output;
    if (output->resume_token) {
        if (g_ascii_strcasecmp(command->name, output->resume_token) != 0)
            return false;
        g_clear_pointer(&output->resume_token, g_free);
        if (stream == &output->out) {
            output->waiting_resumes++;
            add_piece(stream, (Piece){PIECE_RESUME});
        }
        return true;
    }
    const Handler *handler = find_handler(command->name);
    if (!handler)
        return false;
    /* What stderr holds just after the token may have been written before it. */
    if (output->waiting_resumes && stream == &output->err && handler->run_at_once != add_mask)
        return false;
    if (command->data && handler->run_at_once && handler->run_at_once(output, command->data))
        return true;
    add_piece(stream, (Piece){PIECE_COMMAND, .handler = handler,
                              .text = command->data ? g_string_new(command->data) : NULL,
                              .properties = json_deep_copy(command->properties)});
    return true;
}

/* Acting on what was scanned */

static void log_text(const char *bytes, size_t length, void *data)
{
    const Stream *stream = data;
    JxStepOutput *output = stream->output;
    if (output->line_owner && output->line_owner != stream)
        jx_job_log_flush(output->log);
    jx_matching_write(stream->matching, bytes, length);
    output->line_owner = bytes[length - 1] == '\n' ? NULL : stream;
}

static void run_command(JxStepOutput *output, const Piece *piece)
{
    const Handler *handler = piece->handler;
    if (!piece->text) {
        refuse(output, handler, "it is longer than 4 MiB");
        return;
    }
    JxStepCommand command = {handler->name, piece->properties, piece->text->str};
    if (output->echo && !handler->quiet) {
        const char *name = jx_json_string(command.properties, "name");
        jx_job_log_line(output->log, "::%s%s%s::%s", handler->name, name ? " name=" : "",
                        name ? name : "", command.data);
    }
    handler->run(output, handler, &command);
}

static void act_on_pieces(JxStepOutput *output, guint count)
{
    for (guint i = 0; i < count; i++) {
        const Piece *piece = &g_array_index(output->pieces, Piece, i);
        if (piece->kind == PIECE_TEXT)
            jx_mask_stream_write(piece->stream->mask, piece->text->str, piece->text->len);
        else if (piece->kind == PIECE_COMMAND)
            run_command(output, piece);
        else
            output->waiting_resumes--;
    }
    if (count)
        g_array_remove_range(output->pieces, 0, count);
}

static void piece_clear(void *data)
{
    Piece *piece = data;
    if (piece->text)
        g_string_free(piece->text, TRUE);
    json_decref(piece->properties);
}

static void open_stream(JxStepOutput *output, Stream *stream)
{
    static const JxScannerEvents events = {on_text, on_command};
    const JxRunningJob *job = output->step->job;
    *stream = (Stream){
        output, jx_scanner_new(&events, stream),
        jx_mask_stream_new(output->settings->masker, log_text, stream),
        jx_matching_new(job->matchers, job->log,
                        output->own_mounts ? JX_ACTION_WORKSPACE : job->folder->paths.workspace)};
}

static void close_stream(Stream *stream)
{
    jx_mask_stream_flush(stream->mask);
    jx_mask_stream_free(stream->mask);
    jx_matching_finish(stream->matching);
    jx_matching_free(stream->matching);
    jx_scanner_free(stream->scanner);
}

JxStepOutput *jx_step_output_new(JxStep *step, const JxPathMap *own_mounts)
{
    const JxRunningJob *job = step->job;
    JxStepOutput *output = g_new(JxStepOutput, 1);
    *output = (JxStepOutput){
        .step = step,
        .own_mounts = own_mounts,
        .log = job->log,
        .settings = job->settings,
        .pieces = g_array_new(FALSE, FALSE, sizeof(Piece)),
    };
    g_array_set_clear_func(output->pieces, piece_clear);
    open_stream(output, &output->out);
    open_stream(output, &output->err);
    return output;
}

void jx_step_output_write(JxStepOutput *output, JxStream stream, const char *bytes, size_t length)
{
    jx_scanner_write((stream == JX_STDOUT ? output->out : output->err).scanner, bytes, length);
}

void jx_step_output_end_round(JxStepOutput *output)
{
    act_on_pieces(output, output->earlier_pieces);
    output->earlier_pieces = output->pieces->len;
}

void jx_step_output_finish(JxStepOutput *output)
{
    jx_scanner_finish(output->out.scanner);
    jx_scanner_finish(output->err.scanner);
    act_on_pieces(output, output->pieces->len);
    close_stream(&output->out);
    close_stream(&output->err);
    jx_job_log_flush(output->log);
    g_array_unref(output->pieces);
    g_free(output->resume_token);
    g_free(output);
}
