// Preloaded into llama-server, this makes each step last as long as TINY_STEP_MS and TINY_TOKEN_MS say, as the
// NumPy worker does for vLLM. The server then waits as it would for a GPU, and other programs barely move its speed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

// This has the layout of llama.h's llama_batch, which is passed by value.
struct batch {
  int32_t tokens;
  void *arrays[6];
};

static double milliseconds(const char *variable) {
  const char *value = getenv(variable);
  return value ? atof(value) : 0;
}

int32_t llama_decode(void *context, struct batch batch) {
  struct timespec deadline;
  clock_gettime(CLOCK_MONOTONIC, &deadline);
  double length = milliseconds("TINY_STEP_MS") + milliseconds("TINY_TOKEN_MS") * batch.tokens;
  int64_t nanoseconds = deadline.tv_nsec + (int64_t)(length * 1e6);
  deadline.tv_sec += nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;

  int32_t (*decode)(void *, struct batch) = dlsym(RTLD_NEXT, "llama_decode");
  int32_t status = decode(context, batch);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR) {
  }
  return status;
}
