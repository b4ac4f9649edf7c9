#include "workflow/steps/commands.h"

#include "workflow/steps/command_files.h"
#include "workflow/steps/scanner.h"

#include <string.h>

typedef struct Handler Handler;

/* The step's stdout or stderr. */
typedef struct {
    JxCommands *commands;
    JxScanner *scanner;
    JxMaskStream *mask; /* in the log, the other stream's text may cut a secret in two */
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

struct JxCommands {
    JxStep *step;
    JxLog *log;
    const JxAgentSettings *settings;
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
    void (*run)(JxCommands *commands, const Handler *handler, const JxStepCommand *command);
    const char *word; /* a label for the log, or the file that has replaced the command */
    bool quiet;       /* ::echo::on does not repeat it */
    /* For a command that must act as soon as it is read. `run` follows only if this refuses. */
    bool (*run_at_once)(JxCommands *commands, const char *data);
};

static const Handler *find_handler(const char *name);

static void refuse(JxCommands *commands, const Handler *handler, const char *why)
{
    jx_step_fail(commands->step, 1, "wrote a bad ::%s:: command: %s", handler->name, why);
}

static bool is_given_secret(const JxLegState *job, const char *value)
{
    const char *name;
    json_t *secret;
    json_object_foreach(json_object_get(job->top->contexts, "secrets"), name, secret) {
        if (g_strcmp0(json_string_value(secret), value) == 0)
            return true;
    }
    return false;
}

static bool add_mask(JxCommands *commands, const char *value)
{
    if (!value[strspn(value, " \t\r\n")])
        return false;
    jx_masker_add(commands->settings->masker, value);
    JxLegState *job = commands->step->sequence->job;
    job->has_own_masks |= !is_given_secret(job, value);
    return true;
}

static void warn_of_empty_mask(JxCommands *commands, const Handler *handler,
                               const JxStepCommand *command)
{
    jx_log_line(commands->log, "Warning: ::add-mask:: was given nothing to mask");
}

static void debug(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    if (commands->settings->debug)
        jx_log_line(commands->log, "Debug: %s", command->data);
}

/* "Warning: FILE:LINE:COLUMN: TITLE: message", with the parts that it has. */
static void annotate(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    g_autoptr(GString) prefix = g_string_new(NULL);
    const char *const position[] = {"file", "line", "col"};
    for (size_t i = 0; i < G_N_ELEMENTS(position) && jx_json_at(command->properties, position[i]);
         i++)
        g_string_append_printf(prefix, "%s:", jx_json_string(command->properties, position[i]));
    if (prefix->len)
        g_string_append_c(prefix, ' ');
    const char *title = jx_json_string(command->properties, "title");
    if (title)
        g_string_append_printf(prefix, "%s: ", title);
    jx_log_line(commands->log, "%s: %s%s", handler->word, prefix->str, command->data);
}

static void open_group(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    jx_log_line(commands->log, "> %s", command->data);
}

static void add_matcher(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    JxLegState *job = commands->step->sequence->job;
    if (!job->has_added_matcher)
        jx_log_line(commands->log,
                    "Problem matchers have no effect here: no line becomes an annotation.");
    job->has_added_matcher = true;
}

/* For the end of what never began: a log has no folding, and no matcher is in force. */
static void do_nothing(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
}

static void set_echo(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    g_autofree char *value = g_strstrip(g_ascii_strdown(command->data, -1));
    commands->echo = g_str_equal(value, "on");
    if (!commands->echo && !g_str_equal(value, "off"))
        refuse(commands, handler, "it takes on or off");
}

static bool stop_commands(JxCommands *commands, const char *token)
{
    if (!*token || find_handler(token) || !g_ascii_strcasecmp(token, "pause-logging"))
        return false;
    commands->resume_token = g_strdup(token);
    if (strlen(token) > 6)
        jx_masker_add(commands->settings->masker, token);
    return true;
}

static void refuse_token(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    refuse(commands, handler, "its token must be a word that the output cannot guess");
}

static const char *require_name(JxCommands *commands, const Handler *handler,
                                const JxStepCommand *command)
{
    const char *name = jx_json_string(command->properties, "name");
    if (!name)
        refuse(commands, handler, "it needs name=NAME");
    return name;
}

static void store(JxCommands *commands, const Handler *handler, const JxStepCommand *command,
                  json_t *values)
{
    jx_log_line(commands->log, "Warning: ::%s:: is deprecated; write to $%s", handler->name,
                handler->word);
    const char *name = require_name(commands, handler, command);
    if (name)
        json_object_set_new(values, name, json_string(command->data));
}

static void set_output(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    store(commands, handler, command, commands->step->outputs);
}

static void save_state(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    store(commands, handler, command, commands->step->state);
}

static bool allow_unsecure(JxCommands *commands, const Handler *handler)
{
    static const char SWITCH[] = "ACTIONS_ALLOW_UNSECURE_COMMANDS";
    const char *value = jx_json_string(commands->step->env, SWITCH);
    if (!value)
        value = jx_json_string(commands->step->sequence->job->env, SWITCH);
    if (!value)
        value = g_getenv(SWITCH);
    if (value && !g_ascii_strcasecmp(value, "true"))
        return true;
    g_autofree char *why =
        g_strdup_printf("it is turned off; write to $%s, or set %s to true", handler->word, SWITCH);
    refuse(commands, handler, why);
    return false;
}

static void set_env(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    const char *name =
        allow_unsecure(commands, handler) ? require_name(commands, handler, command) : NULL;
    if (name)
        jx_leg_state_set_env(commands->step->sequence->job, name, command->data);
}

static void add_path(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    if (!allow_unsecure(commands, handler))
        return;
    if (*command->data)
        jx_leg_state_add_path(commands->step->sequence->job, command->data);
    else
        refuse(commands, handler, "it needs a folder");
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
    {"remove-matcher", do_nothing},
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
    g_array_append_val(stream->commands->pieces, piece);
}

static void on_text(const char *bytes, size_t length, void *stream)
{
    add_piece(stream, (Piece){PIECE_TEXT, .text = g_string_new_len(bytes, (gssize)length)});
}

static bool on_command(const JxStepCommand *command, void *data)
{
    Stream *stream = data;
    JxCommands *commands = stream->commands;
    if (commands->resume_token) {
        if (g_ascii_strcasecmp(command->name, commands->resume_token) != 0)
            return false;
        g_clear_pointer(&commands->resume_token, g_free);
        if (stream == &commands->out) {
            commands->waiting_resumes++;
            add_piece(stream, (Piece){PIECE_RESUME});
        }
        return true;
    }
    const Handler *handler = find_handler(command->name);
    if (!handler)
        return false;
    /* What stderr holds just after the token may have been written before it. */
    if (commands->waiting_resumes && stream == &commands->err && handler->run_at_once != add_mask)
        return false;
    if (command->data && handler->run_at_once && handler->run_at_once(commands, command->data))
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
    JxCommands *commands = stream->commands;
    if (commands->line_owner && commands->line_owner != stream)
        jx_log_flush(commands->log);
    jx_log_write(commands->log, bytes, length);
    commands->line_owner = bytes[length - 1] == '\n' ? NULL : stream;
}

static void run_command(JxCommands *commands, const Piece *piece)
{
    const Handler *handler = piece->handler;
    if (!piece->text) {
        refuse(commands, handler, "it is longer than 4 MiB");
        return;
    }
    JxStepCommand command = {handler->name, piece->properties, piece->text->str};
    if (commands->echo && !handler->quiet) {
        const char *name = jx_json_string(command.properties, "name");
        jx_log_line(commands->log, "::%s%s%s::%s", handler->name, name ? " name=" : "",
                    name ? name : "", command.data);
    }
    handler->run(commands, handler, &command);
}

static void act_on_pieces(JxCommands *commands, guint count)
{
    for (guint i = 0; i < count; i++) {
        const Piece *piece = &g_array_index(commands->pieces, Piece, i);
        if (piece->kind == PIECE_TEXT)
            jx_mask_stream_write(piece->stream->mask, piece->text->str, piece->text->len);
        else if (piece->kind == PIECE_COMMAND)
            run_command(commands, piece);
        else
            commands->waiting_resumes--;
    }
    if (count)
        g_array_remove_range(commands->pieces, 0, count);
}

static void piece_clear(void *data)
{
    Piece *piece = data;
    if (piece->text)
        g_string_free(piece->text, TRUE);
    json_decref(piece->properties);
}

static void open_stream(JxCommands *commands, Stream *stream)
{
    static const JxScannerEvents events = {on_text, on_command};
    *stream = (Stream){commands, jx_scanner_new(&events, stream),
                       jx_mask_stream_new(commands->settings->masker, log_text, stream)};
}

static void close_stream(Stream *stream)
{
    jx_mask_stream_flush(stream->mask);
    jx_mask_stream_free(stream->mask);
    jx_scanner_free(stream->scanner);
}

JxCommands *jx_commands_new(JxStep *step)
{
    const JxJobSite *site = jx_step_site(step);
    JxCommands *commands = g_new(JxCommands, 1);
    *commands = (JxCommands){
        .step = step,
        .log = site->log,
        .settings = jx_agent_settings(site->agent),
        .pieces = g_array_new(FALSE, FALSE, sizeof(Piece)),
    };
    g_array_set_clear_func(commands->pieces, piece_clear);
    open_stream(commands, &commands->out);
    open_stream(commands, &commands->err);
    return commands;
}

void jx_commands_write(JxCommands *commands, JxStream stream, const char *bytes, size_t length)
{
    jx_scanner_write((stream == JX_STDOUT ? commands->out : commands->err).scanner, bytes, length);
}

void jx_commands_end_round(JxCommands *commands)
{
    act_on_pieces(commands, commands->earlier_pieces);
    commands->earlier_pieces = commands->pieces->len;
}

void jx_commands_finish(JxCommands *commands)
{
    jx_scanner_finish(commands->out.scanner);
    jx_scanner_finish(commands->err.scanner);
    act_on_pieces(commands, commands->pieces->len);
    close_stream(&commands->out);
    close_stream(&commands->err);
    jx_log_flush(commands->log);
    g_array_unref(commands->pieces);
    g_free(commands->resume_token);
    g_free(commands);
}
