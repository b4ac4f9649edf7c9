/* `jobexec serve`: the far side of `jobexec -H ssh://`. ssh/ssh.h says what it does. */
#pragma once

/* `word` is what follows "serve", or NULL. Gives the exit code. */
int jx_serve_main(const char *word);
