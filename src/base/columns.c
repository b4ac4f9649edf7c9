#include "base/columns.h"

#include <stdbool.h>
#include <string.h>

enum {
    NARROWEST_COLUMN = 10,
    COLUMN_GAP = 3,
};

GString *jx_align_columns(const char *text)
{
    g_autoptr(GArray) widths = g_array_new(FALSE, TRUE, sizeof(glong));
    GString *out = g_string_new(NULL);
    for (int writing = 0; writing <= 1; writing++) {
        guint column = 0;
        for (const char *cell = text; *cell;) {
            size_t length = strcspn(cell, "\t\n");
            bool is_last = cell[length] == '\n';
            glong width = g_utf8_strlen(cell, (gssize)length);
            g_array_set_size(widths, MAX(widths->len, column + 1));
            glong *widest = &g_array_index(widths, glong, column);
            *widest = MAX(*widest, MAX(width + COLUMN_GAP, NARROWEST_COLUMN));
            if (writing)
                g_string_append_len(out, cell, (gssize)length + is_last);
            for (; writing && !is_last && width < *widest; width++)
                g_string_append_c(out, ' ');
            column = is_last ? 0 : column + 1;
            cell += length + 1;
        }
    }
    return out;
}
