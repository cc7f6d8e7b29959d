/* What an exec session can do in place of a program, so that copying needs nothing of the sandbox's
 * own. Each runs with the program's ids and view, and tells of failures on stderr. In the first
 * operand, a leading ~ stands for $HOME.
 *
 *   pack PATH follow|keep   writes stream.h's stream
 *   unpack DESTINATION NAME reads one
 *   read PATH OFFSET        writes a regular file
 *   write PATH              reads one as PIECE_DATA and PIECE_END, making its folders
 *   list PATH               writes "TYPE SIZE MODE MTIME NAME" and a NUL for each entry */
#pragma once

enum { BUILTIN_MISSING = 2 }; /* the status if there is no such file */

/* Returns the exit status. */
int builtin_run(char *const *arguments);
