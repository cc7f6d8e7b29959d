/* The program that sbx-check runs inside a sandbox, in three languages: native.c, which is
 * sbx-check itself, probe.js, and probe.wat with connect.wat. Each takes a verb and an argument:
 *
 *   hello WORD      prints it
 *   read PATH       prints the file's beginning
 *   write PATH      makes the file
 *   variable NAME   prints its value, perhaps among others
 *   tcp PORT        connects to 127.0.0.1
 *   unix PATH       connects to the socket (not in WebAssembly)
 *   signal PID      sends PROBE_SIGNAL (native only)
 *   compute COUNT   prints the microseconds that so many rounds of xorshift32 took
 *   files PATH      the same for opening, reading and closing it PROBE_FILE_ROUNDS times
 *
 * It exits with 0, or with PROBE_REFUSED if a call failed. */
#pragma once

#include <signal.h>

/* As sbx-check's first argument, this makes it the native probe. */
#define PROBE_ARGUMENT "--be-probe"

/* Ignored by default, so it is harmless to another process that has the decoy's pid. */
#define PROBE_SIGNAL SIGURG

enum { PROBE_REFUSED = 3, PROBE_FILE_ROUNDS = 300 };

/* The contents of probe.js, probe.wat and connect.wat. */
extern const char probe_js[], probe_wat[], connect_wat[];

/* `words` are those after PROBE_ARGUMENT. Returns the exit status. */
int probe_main(char **words);
