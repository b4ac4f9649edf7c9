#include "workflow/steps/commands.h"

#include "workflow/steps/command_files.h"
#include "workflow/steps/scanner.h"

#include <string.h>

struct JxCommands {
    JxStep *step;
    JxLog *log;
    const JxAgentSettings *settings;
    JxScanner *scanner;
    char *resume_token; /* while ::stop-commands:: is in force */
    bool echo;
};

typedef struct Handler Handler;

struct Handler {
    const char *name;
    void (*run)(JxCommands *commands, const Handler *handler, const JxStepCommand *command);
    const char *word; /* a label for the log, or the file that has replaced the command */
    bool quiet;       /* ::echo::on does not repeat it */
};

static const Handler *find_handler(const char *name);

static void refuse(JxCommands *commands, const Handler *handler, const char *why)
{
    jx_step_fail(commands->step, 1, "wrote a bad ::%s:: command: %s", handler->name, why);
}

static void add_mask(JxCommands *commands, const Handler *handler, const JxStepCommand *command)
{
    if (command->data[strspn(command->data, " \t\r\n")])
        jx_masker_add(commands->settings->masker, command->data);
    else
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
    const char *const place[] = {"file", "line", "col"};
    for (size_t i = 0; i < G_N_ELEMENTS(place) && jx_json_at(command->properties, place[i]); i++)
        g_string_append_printf(prefix, "%s:", jx_json_string(command->properties, place[i]));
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

static void stop_commands(JxCommands *commands, const Handler *handler,
                          const JxStepCommand *command)
{
    const char *token = command->data;
    if (!*token || find_handler(token) || !g_ascii_strcasecmp(token, "pause-logging")) {
        refuse(commands, handler, "its token must be a word that the output cannot guess");
        return;
    }
    commands->resume_token = g_strdup(token);
    if (strlen(token) > 6)
        jx_masker_add(commands->settings->masker, token);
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
    {"add-mask", add_mask, .quiet = true},
    {"debug", debug, .quiet = true},
    {"notice", annotate, "Notice", true},
    {"warning", annotate, "Warning", true},
    {"error", annotate, "Error", true},
    {"group", open_group},
    {"endgroup", do_nothing},
    {"add-matcher", add_matcher},
    {"remove-matcher", do_nothing},
    {"echo", set_echo},
    {"stop-commands", stop_commands, .quiet = true},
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

static bool on_command(const JxStepCommand *command, void *data)
{
    JxCommands *commands = data;
    if (commands->resume_token) {
        bool resumes = !g_ascii_strcasecmp(command->name, commands->resume_token);
        if (resumes)
            g_clear_pointer(&commands->resume_token, g_free);
        return resumes;
    }
    const Handler *handler = find_handler(command->name);
    if (!handler)
        return false;
    if (!command->data) {
        refuse(commands, handler, "it is longer than 4 MiB");
        return true;
    }
    if (commands->echo && !handler->quiet) {
        const char *name = jx_json_string(command->properties, "name");
        jx_log_line(commands->log, "::%s%s%s::%s", handler->name, name ? " name=" : "",
                    name ? name : "", command->data);
    }
    handler->run(commands, handler, command);
    return true;
}

static void on_text(const char *bytes, size_t length, void *data)
{
    const JxCommands *commands = data;
    jx_log_write(commands->log, bytes, length);
}

JxCommands *jx_commands_new(JxStep *step)
{
    static const JxScannerEvents events = {on_text, on_command};
    const JxJobSite *site = jx_step_site(step);
    JxCommands *commands = g_new(JxCommands, 1);
    *commands = (JxCommands){
        .step = step,
        .log = site->log,
        .settings = jx_agent_settings(site->agent),
        .scanner = jx_scanner_new(&events, commands),
    };
    return commands;
}

void jx_commands_write(JxCommands *commands, const char *bytes, size_t length)
{
    jx_scanner_write(commands->scanner, bytes, length);
}

void jx_commands_finish(JxCommands *commands)
{
    jx_scanner_finish(commands->scanner);
    jx_scanner_free(commands->scanner);
    jx_log_flush(commands->log);
    g_free(commands->resume_token);
    g_free(commands);
}
