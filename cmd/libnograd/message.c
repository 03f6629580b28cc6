#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "nograd.h"

/* The message is on the heap, since a Go library's thread-local variables must fit the little room that dlopen has spare. */
static pthread_key_t key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void make_key(void) { pthread_key_create(&key, free); }

const char *nograd_message(void) {
	pthread_once(&once, make_key);
	const char *message = pthread_getspecific(key);
	return message ? message : "";
}

__attribute__((visibility("hidden"))) void keep_message(const char *text, size_t length) {
	char *message = calloc(length + 1, 1);
	if (message) {
		memcpy(message, text, length);
	}
	pthread_once(&once, make_key);
	free(pthread_getspecific(key));
	pthread_setspecific(key, message);
}
