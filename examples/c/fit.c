/* Fits a line: first by a search of nograd's, and then with a strategy in a loop of our own. docs/c.md says how to build it. */
#include <stdio.h>
#include <stdlib.h>

#include "nograd.h"

static void check(int status) {
	if (status != NOGRAD_OK) {
		fprintf(stderr, "%s\n", nograd_message());
		exit(1);
	}
}

int main(void) {
	float x[] = {0, 1, 2, 3}, y[] = {1, 3, 5, 7}, params[] = {0, 0};
	nograd_array data[] = {{"x", x, NOGRAD_FLOAT32, 1, {4}}, {"y", y, NOGRAD_FLOAT32, 1, {4}}};
	nograd_handle problem, job, strategy;
	check(nograd_problem(0, "{\"text\": \"{input: [1], layers: [{type: dense, out: 1}], loss: mse}\"}", data, 2, &problem));

	double loss;
	check(nograd_loss(problem, params, 2, &loss));
	printf("at zero: %g\n", loss);
	if (nograd_loss(problem, params, 1, &loss) == NOGRAD_INVALID) {
		printf("refused: %s\n", nograd_message());
	}

	check(nograd_search(problem, "{\"algo\": \"cmaes\", \"evals\": 2000}", NULL, 0, &job));
	for (int state = NOGRAD_RUNNING; state != NOGRAD_DONE;) {
		check(nograd_wait(job, 1, &state));
	}
	check(nograd_get(job, &(nograd_array){.name = "best", .data = params}, sizeof params));
	printf("search: %.2f x + %.2f\n", params[0], params[1]);
	check(nograd_free(job));

	enum { MEMBERS = 8 };
	float population[MEMBERS][2], start[] = {0, 0};
	double losses[MEMBERS];
	check(nograd_strategy("{\"algo\": \"snes\", \"population\": 8, \"sigma\": 1}", &(nograd_array){"start", start, NOGRAD_FLOAT32, 1, {2}}, 1, &strategy));
	for (int generation = 0; generation < 100; generation++) {
		check(nograd_get(strategy, &(nograd_array){.name = "population", .data = population}, sizeof population));
		check(nograd_losses(problem, population[0], MEMBERS, 2, NULL, 0, 0, losses, NULL));
		check(nograd_tell(strategy, losses, MEMBERS));
	}
	check(nograd_get(strategy, &(nograd_array){.name = "best", .data = params}, sizeof params));
	printf("ask and tell: %.2f x + %.2f\n", params[0], params[1]);
	check(nograd_free(strategy));
	check(nograd_free(problem));
	return 0;
}
