/* What the endpoint answers. A zeroed struct has nothing published. */
#pragma once

#include "common/buffer.h"
#include "common/snapshot.h"
#include "exporters/gzip.h"

#include <microhttpd.h>

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

/* One form of the latest snapshot. It costs nothing until somebody asks for it. */
struct http_document {
    _Atomic(struct snapshot *) unrendered; /* whoever takes it out owns the reference */

    bool rendered; /* `text` holds the last snapshot that was taken out */
    struct buffer text;
    /* Each is made when first asked for, and counts its references: a slow client keeps its own. */
    struct MHD_Response *plain, *gzipped;
};

enum http_form { HTTP_METRICS, HTTP_PAGE_DATA, HTTP_FORMS };

struct http_pages {
    struct http_document documents[HTTP_FORMS];
    bool may_compress;
    struct gzip gzip;
};

enum http_refusal { HTTP_FORBIDDEN, HTTP_WRONG_LOGIN, HTTP_WRONG_METHOD };

/* The only call that another thread may make. */
void http_pages_publish(struct http_pages *pages, struct snapshot *snapshot);
mhd_result http_pages_send(struct http_pages *pages, struct MHD_Connection *connection,
                           const char *path);
mhd_result http_pages_refuse(struct MHD_Connection *connection, enum http_refusal refusal);
void http_pages_free(struct http_pages *pages);

/* Whether the value of an Accept-Encoding header, which may be NULL, names gzip without q=0. */
bool http_accepts_gzip(const char *codings);
