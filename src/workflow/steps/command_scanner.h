/* Finds workflow commands in a step's output: "::name key=value,key=value::data" at the start of
 * a line, and the older "##[name key=value;]data" anywhere in one. It holds back only text that
 * may be a command, so a prompt or a progress bar is seen at once. */
#pragma once

#include "base/json.h"

enum {
    JX_COMMAND_MAX_LENGTH = 4 * 1024 * 1024
};

/* Decoded, and valid UTF-8. */
typedef struct {
    const char *name;
    const json_t *properties; /* strings, by lower-case key */
    const char *data;         /* NULL when the line is longer than JX_COMMAND_MAX_LENGTH */
} JxStepCommand;

typedef struct {
    void (*text)(const char *bytes, size_t length, void *data);
    /* False says that it is no command after all, and its line goes to `text`. */
    bool (*command)(const JxStepCommand *command, void *data);
} JxScannerEvents;

typedef struct JxScanner JxScanner;

/* `events` outlives the scanner. */
JxScanner *jx_scanner_new(const JxScannerEvents *events, void *data);
void jx_scanner_free(JxScanner *scanner);
void jx_scanner_write(JxScanner *scanner, const char *bytes, size_t length);
/* The output has ended, and with it the last line. */
void jx_scanner_finish(JxScanner *scanner);
