/* OpenSSL works between two buffers, and the socket is read and written outside its lock. So a
 * write that blocks never holds up the thread that reads. */
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/file.h"
#include "secrets.h"

#define HANDSHAKE_TIMEOUT (30 * SECOND)

enum { RECORDS_BUFFER = 2 * STREAM_BUFFER };

struct session {
    SSL *tls;
    BIO *records;                  /* the socket's end of a pair; `tls` has the other */
    pthread_mutex_t lock, sending; /* the second keeps the records in order */
};

/* Sends the records that OpenSSL has made. The caller holds `sending`, or is the only thread. */
static int flush(struct stream *stream)
{
    struct session *session = stream->state;

    for (char *data;;) {
        pthread_mutex_lock(&session->lock);
        const int length = BIO_nread0(session->records, &data);

        pthread_mutex_unlock(&session->lock);
        if (length <= 0)
            return 0;
        if (write_all(stream->fd, data, (size_t)length) < 0)
            return -1;
        pthread_mutex_lock(&session->lock);
        BIO_nread(session->records, &data, length);
        pthread_mutex_unlock(&session->lock);
    }
}

/* Gives OpenSSL more of the peer's records. Fails with EPIPE at the end. */
static int feed(struct stream *stream, usec_t deadline)
{
    struct session *session = stream->state;
    char *space;

    pthread_mutex_lock(&session->lock);
    const int room = BIO_nwrite0(session->records, &space);

    pthread_mutex_unlock(&session->lock);
    const ssize_t got = room > 0 ? stream_read_socket(stream, space, (size_t)room, deadline) : -1;

    if (got == 0)
        errno = EPIPE;
    if (got <= 0)
        return -1;
    pthread_mutex_lock(&session->lock);
    BIO_nwrite(session->records, &space, (int)got);
    pthread_mutex_unlock(&session->lock);
    return 0;
}

/* Many peers close without TLS's own notice. HTTP's framing shows whether anything is missing. */
static ssize_t receive(struct stream *stream, char *data, size_t room, usec_t deadline)
{
    struct session *session = stream->state;

    for (;;) {
        size_t total = 0, got;

        pthread_mutex_lock(&session->lock);
        ERR_clear_error();
        while (total < room && SSL_read_ex(session->tls, data + total, room - total, &got))
            total += got;
        const int reason = total ? SSL_ERROR_NONE : SSL_get_error(session->tls, 0);

        pthread_mutex_unlock(&session->lock);
        if (total || reason == SSL_ERROR_ZERO_RETURN)
            return (ssize_t)total;
        errno = EPROTO;
        if (reason != SSL_ERROR_WANT_READ || feed(stream, deadline) < 0)
            return -1;
    }
}

static int send_bytes(struct stream *stream, const void *data, size_t length)
{
    struct session *session = stream->state;
    int reason, result;
    size_t written;

    pthread_mutex_lock(&session->sending);
    do {
        pthread_mutex_lock(&session->lock);
        ERR_clear_error();
        reason = SSL_get_error(session->tls, SSL_write_ex(session->tls, data, length, &written));
        pthread_mutex_unlock(&session->lock);
        errno = EPIPE;
        result = reason == SSL_ERROR_NONE || reason == SSL_ERROR_WANT_WRITE ? flush(stream) : -1;
    } while (result == 0 && reason == SSL_ERROR_WANT_WRITE);
    pthread_mutex_unlock(&session->sending);
    return result;
}

static void end(struct stream *stream)
{
    struct session *session = stream->state;

    pthread_mutex_lock(&session->sending);
    pthread_mutex_lock(&session->lock);
    SSL_shutdown(session->tls);
    pthread_mutex_unlock(&session->lock);
    flush(stream);
    pthread_mutex_unlock(&session->sending);
}

/* Takes over `tls`, which may be NULL. What the stream has read already belongs to the handshake.
 */
static int shake_hands(struct stream *stream, SSL *tls)
{
    static const struct layer layer = {receive, send_bytes, end};
    const usec_t deadline = deadline_in(HANDSHAKE_TIMEOUT);
    struct session *session = xcalloc(1, sizeof(*session));
    BIO *theirs;

    *session = (struct session){tls, NULL, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    stream->state = session;
    if (!tls || !BIO_new_bio_pair(&theirs, RECORDS_BUFFER, &session->records, RECORDS_BUFFER))
        return -1;
    SSL_set_bio(tls, theirs, theirs);
    BIO_write(session->records, stream->data + stream->start, (int)(stream->end - stream->start));
    stream->start = stream->end;
    stream->layer = &layer;
    for (;;) {
        ERR_clear_error();
        const int reason = SSL_get_error(tls, SSL_do_handshake(tls));

        if (flush(stream) < 0)
            return -1;
        if (reason == SSL_ERROR_NONE)
            return 0;
        if (reason != SSL_ERROR_WANT_READ || feed(stream, deadline) < 0)
            return -1;
    }
}

int tls_open(struct connection *connection, const struct endpoint *target, struct refusal *refusal)
{
    SSL *client = tls_new_client(target);

    if (shake_hands(&connection->outside, client) < 0) {
        const long verdict = client ? SSL_get_verify_result(client) : X509_V_OK;

        refuse(refusal, 502, "sbx cannot verify %s: %s", target->host,
               verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                                    : ERR_reason_error_string(ERR_peek_error()) ?: "the handshake failed");
    }
    return shake_hands(&connection->inside, tls_new_server());
}

void tls_close(struct stream *stream)
{
    AUTO_FREE struct session *session = take_pointer(&stream->state);

    stream->layer = NULL;
    if (!session)
        return;
    SSL_free(session->tls);
    BIO_free(session->records);
}
