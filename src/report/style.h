/* Colours and columns of text on a terminal. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Styles, as the parameters of a terminal's colour sequence. */
#define JX_BOLD "1"
#define JX_FAINT "2"
#define JX_RED "31"
#define JX_GREEN "32"
#define JX_YELLOW "33"
#define JX_CYAN "36"

/* Appends `text`, in that style if `colour` is set. */
void jx_append_styled(GString *line, bool colour, const char *style, const char *text);

/* How many columns of a terminal valid UTF-8 takes. */
guint jx_text_width(const char *text);
/* Appends exactly `width` columns: padded with spaces, or cut with "...". */
void jx_append_cell(GString *line, const char *text, guint width);
