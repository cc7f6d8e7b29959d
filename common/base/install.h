/* Finding the other parts of sbx, in a build folder or where they were installed. Nothing is looked
 * up on PATH, which may lead into an untrusted folder. */
#pragma once

/* The path of a file in the folder of the running tool. */
char *beside_this_tool(const char *name);

/* For a process whose /proc/self/exe is not the tool, but a copy or a helper program. */
void set_tool_path(const char *path);

/* A file in `folder` beside the tool, as in a build, or else in pkglibexecdir. The path has no
 * links. NULL if it is in neither place. */
char *own_file(const char *folder, const char *name);
