#include <limits.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/file.h"
#include "secrets.h"

static struct authority *authority;
static char *trusted;
static SSL_CTX *as_server, *as_client;

int tls_start(int secrets_file, int trusted_file)
{
    size_t size = 0;

    authority = (void *)read_all(secrets_file, SSIZE_MAX, &size);
    trusted = read_all(trusted_file, SSIZE_MAX, NULL);
    if (!authority || !trusted || size < sizeof(*authority))
        return -1;
    secrets = (struct secrets){(void *)(authority + 1),
                               (size - sizeof(*authority)) / sizeof(struct secret)};
    return 0;
}

static bool add_extension(X509 *certificate, X509 *issuer, int id, const char *text)
{
    X509V3_CTX context = {0};

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, id, text);
    const bool is_added = extension && X509_add_ext(certificate, extension, -1);

    X509_EXTENSION_free(extension);
    return is_added;
}

/* In the syntax of x509v3_config(5). */
static char *list_hosts(void)
{
    char *text;
    size_t length;
    FILE *out = xopen_memstream(&text, &length);

    for (size_t i = 0; i < secrets.count; i++)
        fprintf(out, "%s%s:%s", i ? "," : "", secrets.items[i].host.is_ip ? "IP" : "DNS",
                secrets.items[i].host.host);
    xclose_memstream(out);
    return text;
}

/* The name has a space, so that no client takes it for a host's. */
static bool describe_leaf(X509 *leaf, EVP_PKEY *key, X509 *issuer)
{
    AUTO_FREE char *hosts = list_hosts();

    return X509_set_version(leaf, X509_VERSION_3) &&
           ASN1_INTEGER_set(X509_get_serialNumber(leaf), 2) &&
           X509_set1_notBefore(leaf, X509_get0_notBefore(issuer)) &&
           X509_set1_notAfter(leaf, X509_get0_notAfter(issuer)) &&
           X509_set_issuer_name(leaf, X509_get_subject_name(issuer)) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(leaf), "CN", MBSTRING_ASC,
                                      (const unsigned char *)"sbx gateway", -1, -1, 0) &&
           X509_set_pubkey(leaf, key) && add_extension(leaf, issuer, NID_subject_alt_name, hosts) &&
           add_extension(leaf, issuer, NID_authority_key_identifier, "keyid") &&
           add_extension(leaf, issuer, NID_key_usage, "critical,digitalSignature") &&
           add_extension(leaf, issuer, NID_ext_key_usage, "serverAuth");
}

/* One certificate serves for all the hosts, so the CA's key is used once, and destroyed. */
static bool use_new_leaf(SSL_CTX *context)
{
    const unsigned char *certificate = authority->certificate, *private = authority->key;
    X509 *issuer = d2i_X509(NULL, &certificate, (long)authority->certificate_size),
         *leaf = X509_new();
    EVP_PKEY *signer = d2i_PrivateKey(EVP_PKEY_EC, NULL, &private, (long)authority->key_size);
    EVP_PKEY *key = EVP_EC_gen("P-256");
    const bool is_used = issuer && leaf && signer && key && describe_leaf(leaf, key, issuer) &&
                         X509_sign(leaf, signer, EVP_sha256()) &&
                         SSL_CTX_use_cert_and_key(context, leaf, key, NULL, 1);

    explicit_bzero(authority->key, sizeof(authority->key));
    EVP_PKEY_free(signer);
    EVP_PKEY_free(key);
    X509_free(issuer);
    X509_free(leaf);
    return is_used;
}

/* One that OpenSSL cannot parse is skipped. */
static void trust_certificates(X509_STORE *store)
{
    for (const char *at = trusted; (at = strstr(at, "-----BEGIN")); at++) {
        BIO *rest = BIO_new_mem_buf(at, -1);
        X509 *certificate = rest ? PEM_read_bio_X509_AUX(rest, NULL, NULL, NULL) : NULL;

        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
        BIO_free(rest);
    }
    /* As for curl, a trusted certificate need not be a root. */
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *length,
                           const unsigned char *offered, unsigned size, void *context)
{
    static const unsigned char ours[] = "\x08http/1.1\x08http/1.0";
    const int result = SSL_select_next_proto((unsigned char **)chosen, length, ours,
                                             sizeof(ours) - 1, offered, size);

    (void)tls;
    (void)context;
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *make_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return NULL;
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

/* Left until the first connection, which a run may never make. */
static void make_contexts(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
    SSL_CTX *server = make_context(TLS_server_method()),
            *client = make_context(TLS_client_method());

    if (!server || !client || !use_new_leaf(server))
        return;
    SSL_CTX_set_alpn_select_cb(server, choose_protocol, NULL);
    SSL_CTX_set_verify(client, SSL_VERIFY_PEER, NULL);
    trust_certificates(SSL_CTX_get_cert_store(client));
    as_server = server;
    as_client = client;
}

static SSL *make(SSL_CTX *const *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_contexts);
    return *context ? SSL_new(*context) : NULL;
}

SSL *tls_new_server(void)
{
    SSL *tls = make(&as_server);

    if (tls)
        SSL_set_accept_state(tls);
    return tls;
}

SSL *tls_new_client(const struct endpoint *target)
{
    SSL *tls = make(&as_client);

    if (!tls)
        return NULL;
    SSL_set_connect_state(tls);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (target->is_ip
            ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), target->host)
            : SSL_set_tlsext_host_name(tls, target->host) && SSL_set1_host(tls, target->host))
        return tls;
    SSL_free(tls);
    return NULL;
}
