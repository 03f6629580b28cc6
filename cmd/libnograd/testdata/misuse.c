/* Every wrong call must give its status, from many threads at once. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "nograd.h"

static nograd_handle problem;

static void *use(void *length) {
	float params[64] = {2, 1};
	double loss;
	char want[32];
	snprintf(want, sizeof want, "has %ld parameters", (long)length);
	for (int i = 0; i < 2000; i++) {
		assert(nograd_loss(problem, params, 2, &loss) == NOGRAD_OK && loss == 0);
		assert(nograd_loss(problem, params, (long)length, &loss) == NOGRAD_INVALID && strstr(nograd_message(), want));
	}
	return NULL;
}

int main(void) {
	float x[] = {0, 1}, y[] = {1, 3}, params[] = {2, 1};
	double loss;
	int state;
	nograd_array data[] = {{"x", x, NOGRAD_FLOAT32, 1, {2}}, {"y", y, NOGRAD_FLOAT32, 1, {2}}};
	nograd_handle model, made;
	assert(!*nograd_message());
	assert(nograd_model("{\"text\": \"{input: [1], layers: [{type: dense, out: 1}], loss: mse}\"}", NULL, 0, &model) == NOGRAD_OK);
	assert(nograd_problem(model, NULL, data, 2, &problem) == NOGRAD_OK);
	pthread_t threads[8];
	for (long i = 0; i < 8; i++) {
		pthread_create(&threads[i], NULL, use, (void *)(i + 3));
	}
	for (int i = 0; i < 8; i++) {
		pthread_join(threads[i], NULL);
	}

	assert(nograd_loss(problem, NULL, 2, &loss) == NOGRAD_INVALID);
	assert(nograd_loss(problem, params, -1, &loss) == NOGRAD_INVALID);
	assert(nograd_loss(problem, params, 2, NULL) == NOGRAD_INVALID);
	assert(nograd_loss(model, params, 2, &loss) == NOGRAD_STALE);
	assert(nograd_batch_loss(problem, params, 2, (int64_t[]){2}, 1, 0, &loss) == NOGRAD_INVALID);
	assert(nograd_losses(problem, params, INT64_MAX, 2, NULL, 0, 0, &loss, NULL) == NOGRAD_INVALID);
	assert(nograd_problem(model, "{", data, 2, &made) == NOGRAD_INVALID && made == 0);
	assert(nograd_problem(model, NULL, &(nograd_array){"x", x, 9, 1, {2}}, 1, &made) == NOGRAD_INVALID);
	assert(nograd_problem(model, NULL, &(nograd_array){"x", x, NOGRAD_FLOAT32, 99, {2}}, 1, &made) == NOGRAD_INVALID);
	assert(nograd_model("{\"file\": \"absent.yaml\"}", NULL, 0, &made) == NOGRAD_FILE);
	assert(nograd_get(model, &(nograd_array){.name = "absent"}, 0) == NOGRAD_INVALID);

	assert(nograd_search(problem, "{\"time\": 1000, \"algo\": \"ga\"}", NULL, 0, &made) == NOGRAD_OK);
	assert(nograd_tell(made, &loss, 1) == NOGRAD_INVALID);
	assert(nograd_free(problem) == NOGRAD_OK && nograd_cancel(made) == NOGRAD_OK);
	assert(nograd_wait(made, 60, &state) == NOGRAD_CANCELLED && state == NOGRAD_DONE);
	assert(nograd_free(made) == NOGRAD_OK && nograd_free(made) == NOGRAD_STALE);
	assert(nograd_loss(problem, params, 2, &loss) == NOGRAD_STALE);
	puts("all refused");
	return 0;
}
