/* The runner hands `options`, `command`, `args` and `shell` to .NET as one string of arguments. */
#pragma once

/* Splits by .NET's rules, not a shell's: at spaces and tabs, but not at line breaks. Only double
 * quotes group, and inside them "" is one. Backslashes are special only before a double quote. */
char **jx_split_command_line(const char *line);
/* The same for a container's `options`, where a line break parts words too. On GitHub it stays in
 * a word, which Docker then refuses. */
char **jx_split_options(const char *text);
