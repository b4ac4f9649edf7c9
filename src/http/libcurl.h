/* libcurl, which is loaded at the first call: with the thirty libraries that it needs, it takes
 * longer to load than all the rest of the program. */
#pragma once

#include "base/error.h"

#include <curl/curl.h>

/* clang-format off */
#define JX_CURL_FUNCTIONS(F)                                                                     \
    F(easy_cleanup) F(easy_getinfo) F(easy_init) F(easy_pause) F(easy_recv) F(easy_send)         \
    F(easy_setopt) F(easy_strerror) F(global_init) F(multi_add_handle) F(multi_cleanup)          \
    F(multi_info_read) F(multi_init) F(multi_remove_handle) F(multi_setopt)                      \
    F(multi_socket_action) F(slist_append) F(slist_free_all)
#define JX_CURL_POINTER(name) __typeof__(curl_##name) *(name);
extern struct JxCurl { JX_CURL_FUNCTIONS(JX_CURL_POINTER) } jx_curl;
/* clang-format on */

/* Fills in `jx_curl`. */
bool jx_curl_load(GError **error);
