/* Each thread's latest message. It is on the heap, since a Go library's thread-local variables must fit the little room that dlopen has spare. */
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32

#include <windows.h>

#define INTERNAL /* A DLL exports only what Go lists. */

static DWORD key;
static INIT_ONCE once = INIT_ONCE_STATIC_INIT;

static void WINAPI release(void *message) { free(message); }

static BOOL WINAPI make_key(INIT_ONCE *self, void *parameter, void **context) {
	key = FlsAlloc(release); /* Unlike TlsAlloc, this frees a thread's value at its end. */
	return TRUE;
}

static char *load(void) {
	InitOnceExecuteOnce(&once, make_key, NULL, NULL);
	return FlsGetValue(key);
}

static void store(char *message) { FlsSetValue(key, message); }

#else

#include <pthread.h>

#define INTERNAL __attribute__((visibility("hidden")))

static pthread_key_t key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void make_key(void) { pthread_key_create(&key, free); }

static char *load(void) {
	pthread_once(&once, make_key);
	return pthread_getspecific(key);
}

static void store(char *message) { pthread_setspecific(key, message); }

#endif

INTERNAL const char *kept_message(void) {
	const char *message = load();
	return message ? message : "";
}

INTERNAL void keep_message(const char *text, size_t length) {
	char *message = calloc(length + 1, 1);
	if (message) {
		memcpy(message, text, length);
	}
	free(load()); /* This also makes the key that store needs. */
	store(message);
}
