/* A token or a password from a file, and keeping it out of messages. */
#pragma once

#include "common/error.h"

enum { SECRET_MAX_BYTES = 8192 };

#define SECRET_REMEDY "it must hold the secret alone, and the agent's user must be able to read it"

/* Leaves out a BOM and the blanks and line endings around the secret. No error quotes it. */
int secret_read(const char *path, char secret[SECRET_MAX_BYTES + 1], struct error *err);
/* Blots out of a server's words what it may have echoed: the secret, or pieces or the encoded form
 * of it. */
void secret_redact(char *text, const char *secret);
