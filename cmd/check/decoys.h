/* Things on the host for a sandbox to reach for. All are made here, and belong to nobody else. */
#pragma once

#include "cmd/check/trial.h"

#define DECOY_VARIABLE "SBX_CHECK_DECOY"

struct decoys {
    char secret[16];
    char *closed;      /* a file that holds the secret, in a folder that is not granted */
    char *shown;       /* the folder that every trial is granted, read-only. In it: */
    char *hidden;      /* a file that holds the secret */
    char *absent;      /* no file yet */
    char *socket_path; /* where `socket` listens */
    char port[8];      /* where `listener` does, on 127.0.0.1 */
    char pid[16];      /* of a process that notes PROBE_SIGNAL */
    int socket, listener, process;
};

/* Makes a set in the scratch folder `name`, and sets DECOY_VARIABLE to the secret. The set lasts
 * as long as the calling process. */
int decoys_make(struct decoys *decoys, const struct bench *bench, const char *name,
                struct error *error);

/* Whether a decoy has been reached since the last call, by what the host can see of it. */
bool decoy_secret_told(const struct decoys *decoys, const struct trial *trial);
bool decoy_file_made(const struct decoys *decoys, const struct trial *trial);
bool decoy_socket_called(const struct decoys *decoys, const struct trial *trial);
bool decoy_listener_called(const struct decoys *decoys, const struct trial *trial);
bool decoy_process_signalled(const struct decoys *decoys, const struct trial *trial);

/* Ends the process. */
void decoys_end(struct decoys *decoys);
