/* Certificates in the formats that clients read. They are copied as they are, and not parsed. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* One certificate's DER, as PEM. */
char *certificate_format(const unsigned char *der, size_t size);

/* Prints the certificates that a file has as PEM, and nothing else of it, such as a private key. */
void certificates_copy(const char *text, FILE *out);

/* Whether these bytes start as a Java key store of the type JKS does. */
bool is_java_store(const char *data, size_t size);

/* Adds what certificates_copy() has printed to such a store, which it takes over, or for NULL to a
 * new one. `size` is that of the store, before and after. */
char *certificates_for_java(const char *text, char *store, size_t *size);
