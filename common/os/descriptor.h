/* Descriptors that the library keeps open between calls. Its program may close them, as with
 * closefrom(), and get their numbers for files of its own. So the library holds a handle in place
 * of the number, and asks for the number before each use. A signal handler may call these. */
#pragma once

/* Returns a handle, which is not negative; or closes the descriptor and returns -errno. A negative
 * argument is passed on. */
int descriptor_keep(int fd);
/* The descriptor, or -1 if it has been closed. It takes a system call. */
int descriptor_of(int handle);
void descriptor_close(int handle); /* accepts one that is negative or closed */
