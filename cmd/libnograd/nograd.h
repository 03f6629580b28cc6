/* nograd from C. docs/c.md lists the options, arrays and fields of each kind of handle.
 *
 * Any thread may call any function at any time. Never unload the library, and do not call it in a forked child.
 * Vectors are float32, and arrays are in row-major order with their samples first. */
#ifndef NOGRAD_H
#define NOGRAD_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every function but nograd_message and nograd_version returns one of these. */
enum {
	NOGRAD_OK,
	NOGRAD_INVALID,   /* a wrong length, shape, option or input */
	NOGRAD_STALE,     /* a handle that has been freed, or is of another kind */
	NOGRAD_FILE,      /* a file cannot be read or written */
	NOGRAD_CANCELLED, /* by nograd_cancel */
	NOGRAD_FAILED     /* anything else, such as a search that diverges */
};

/* Returns the cause of this thread's latest failure, as one line. It is valid until the next. */
const char *nograd_message(void);

/* Returns the version of the library, such as "1.2.3". */
const char *nograd_version(void);

/* A model, a problem, a strategy or a job. Zero is none, and no number is used twice. */
typedef uint64_t nograd_handle;

/* Frees a handle. A job is first cancelled, and waited for. A problem's mapped files are released once no job or call uses them. */
int nograd_free(nograd_handle handle);

enum { NOGRAD_FLOAT32 = 1, NOGRAD_UINT8, NOGRAD_FLOAT64, NOGRAD_INT64, NOGRAD_TEXT };
enum { NOGRAD_MAX_AXES = 16 };

typedef struct {
	const char *name;
	void *data;
	int64_t type, axes, shape[NOGRAD_MAX_AXES];
} nograd_array;

/* Sets the type and shape of the field that the array names. If it fits in so many bytes, it is also copied to the array's data.
 * A number is a float64 with no axes. Text is UTF-8, and has no final zero. */
int nograd_get(nograd_handle handle, nograd_array *field, int64_t bytes);

/* These make a handle. Options are a JSON object, or NULL. Samples of float32 or uint8, and frames, are not copied:
 * keep them, unchanged, until the handle and its jobs are freed. All other arrays are copied. */
int nograd_model(const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_problem(nograd_handle model, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_strategy(const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);

/* These make a job, which works in the background. With no problem, a search or a sampler asks the caller for its losses. */
int nograd_search(nograd_handle problem, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_sample(nograd_handle problem, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_resume(nograd_handle problem, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_open(nograd_handle model, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_predict(nograd_handle model_problem_or_run, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);
int nograd_export(nograd_handle model_or_problem, const char *options, const nograd_array *arrays, int64_t count, nograd_handle *made);

enum { NOGRAD_RUNNING, NOGRAD_ASKING, NOGRAD_DONE };

/* Waits up to so many seconds for a job to ask or to be done. A job that is done gives its own status. */
int nograd_wait(nograd_handle job, double seconds, int *state);

/* Makes a job stop soon, as Ctrl-C does the command. */
int nograd_cancel(nograd_handle job);

/* Gives a strategy, or a job that is asking, the losses of its field "population". */
int nograd_tell(nograd_handle handle, const double *losses, int64_t members);

/* Gives a job a row of so many numbers for each member, in place of losses. Their names are a JSON list, such as ["loss", "stress"]. */
int nograd_tell_metrics(nograd_handle job, const char *names, const double *values, int64_t members, int64_t count);

/* One vector's loss, on the calling thread, with no allocation. A batch lists samples, or is NULL for all.
 * The seed is a simulator's; nograd_loss uses the problem's own. */
int nograd_loss(nograd_handle problem, const float *params, int64_t length, double *loss);
int nograd_batch_loss(nograd_handle problem, const float *params, int64_t length, const int64_t *batch, int64_t samples, uint64_t seed, double *loss);

/* Many vectors' losses, on all workers. Unless job is NULL it returns one at once, and the arrays and the problem must last until that is done. */
int nograd_losses(nograd_handle problem, const float *params, int64_t members, int64_t length,
	const int64_t *batch, int64_t samples, uint64_t seed, double *losses, nograd_handle *job);

/* The same with a row of so many values for each vector: its loss and its metrics, as the problem's field "metric_names" lists them. */
int nograd_metrics(nograd_handle problem, const float *params, int64_t members, int64_t length,
	const int64_t *batch, int64_t samples, uint64_t seed, double *values, int64_t count, nograd_handle *job);

/* The outputs for so many rows of inputs, on the calling thread, with no allocation. There is one vector for all rows, or one for each. */
int nograd_act(nograd_handle model, const float *params, int64_t members, int64_t length,
	const float *inputs, int64_t rows, int64_t input_size, float *outputs, int64_t output_size);

/* nograd_act for a recurrent model. Each row has a state, of the size that the model's field "state" gives. That is zeros
   at an episode's start, and the call replaces it with the next. */
int nograd_step(nograd_handle model, const float *params, int64_t members, int64_t length,
	const float *inputs, int64_t rows, int64_t input_size, float *outputs, int64_t output_size, float *states, int64_t state_size);

#ifdef __cplusplus
}
#endif
#endif
