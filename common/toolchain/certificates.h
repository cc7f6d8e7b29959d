/* Certificates in the formats that clients read. They are copied as they are, and not parsed. */
#pragma once

#include <stdio.h>

/* One certificate's DER, as PEM. */
char *certificate_format(const unsigned char *der, size_t size);

/* Prints the certificates that a file has as PEM, and nothing else of it, such as a private key. */
void certificates_copy(const char *text, FILE *out);

/* What that has printed, as a Java key store of the type JKS. */
char *certificates_for_java(const char *text, size_t *size);
