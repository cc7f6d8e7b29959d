/* Decoys: host resources that the self-test's probe tries to reach. All are made for the test. */
#pragma once

#include "cmd/check/trial.h"

#define DECOY_VARIABLE "SBX_CHECK_DECOY"

struct decoys {
    char secret[16];
    char *closed;      /* a file that holds the secret, in a folder that is not granted */
    char *shown;       /* the folder granted read-only to every trial. It holds the next three: */
    char *hidden;      /* a file that holds the secret */
    char *absent;      /* a path where no file exists yet */
    char *socket_path; /* where `socket` listens */
    char port[8];      /* where `listener` listens, on 127.0.0.1 */
    char pid[16];      /* of a process that records PROBE_SIGNAL */
    int socket, listener, process;
};

/* Makes a set in the scratch folder `name`, and sets DECOY_VARIABLE to the secret. The set lasts
 * as long as the calling process. */
int decoys_make(struct decoys *decoys, const struct bench *bench, const char *name,
                struct error *error);

/* Whether a decoy has been reached since the last call, as observed from the host. */
bool decoy_secret_leaked(const struct decoys *decoys, const struct trial *trial);
bool decoy_file_made(const struct decoys *decoys, const struct trial *trial);
bool decoy_socket_reached(const struct decoys *decoys, const struct trial *trial);
bool decoy_listener_reached(const struct decoys *decoys, const struct trial *trial);
bool decoy_process_signalled(const struct decoys *decoys, const struct trial *trial);

/* Ends the decoy process. */
void decoys_end(struct decoys *decoys);
