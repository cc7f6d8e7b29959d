/* The mount option tmpcopyup. */
#pragma once

/* Copies the files, folders and links in one folder to another, with their owners and modes.
 * Returns -1 with errno. */
int copy_up(int from, int to);
