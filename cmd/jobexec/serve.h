/* `jobexec serve`: the far side of `jobexec -H ssh://`. ssh/ssh.h says what it does. */
#pragma once

/* `words` are those that follow "serve". Gives the exit code. */
int jx_serve_main(char *const *words);
