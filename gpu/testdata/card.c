/* A loss on the card through the C library, as Python and Julia get it. */
#include <stdio.h>

#include "nograd.h"

int main(void) {
	float x[] = {0, 1}, y[] = {1, 3}, params[] = {0, 0};
	nograd_array data[] = {{"x", x, NOGRAD_FLOAT32, 1, {2}}, {"y", y, NOGRAD_FLOAT32, 1, {2}}};
	const char *options = "{\"text\": \"{input: [1], layers: [{type: dense, out: 1}], loss: mse}\", \"device\": \"cuda\", \"memory\": 4000000}";
	nograd_handle problem;
	double loss = 0;
	if (nograd_problem(0, options, data, 2, &problem) || nograd_loss(problem, params, 2, &loss) || nograd_free(problem) || loss != 5) {
		fprintf(stderr, "the loss is %g; expected 5. %s\n", loss, nograd_message());
		return 1;
	}
	return 0;
}
