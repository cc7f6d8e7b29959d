/* The processes that come of one errand, wherever they go. A guest's init uses this too. */
#pragma once

/* Makes the caller their head, before it starts the first. */
void family_found(void);

/* To all of them but the caller. */
void family_signal(int signal);

/* Kills them all, and reaps those that it can. */
void family_end(void);
