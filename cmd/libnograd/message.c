#include <string.h>

#include "nograd.h"

static _Thread_local char message[4096];

const char *nograd_message(void) { return message; }

__attribute__((visibility("hidden"))) void keep_message(const char *text, size_t length) {
	if (length >= sizeof message) {
		length = sizeof message - 1;
	}
	memcpy(message, text, length);
	message[length] = 0;
}
