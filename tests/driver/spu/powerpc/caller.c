/* Calls mirror.k as a program would: aligned or not, in place, from two threads, and again after a release. */
#include <pthread.h>
#include <stdio.h>

#include "mirror.h"

enum { N = 30001, GUARD = 7 };

static int wrong(int32_t* x, int32_t* y, int32_t gain) {
  int32_t sum = 0, total = 0;
  int i;
  for (i = 0; i < N; ++i) sum += x[i] = i % 97;
  y[N] = GUARD;
  if (mirror(x, gain, y, &total) != 0 || total != sum || y[N] != GUARD) return 1;
  for (i = 0; i < N; ++i) {
    if (y[i] != (N - 1 - i) % 97 * gain + sum) return 1;
  }
  return 0;
}

static int32_t arrays[3][N + 31] __attribute__((aligned(128)));

static void* in_place(void* failed) {
  *(int*)failed = wrong(arrays[2], arrays[2], 5);
  return NULL;
}

int main(void) {
  pthread_t thread;
  int other = 1, failed;
  pthread_create(&thread, NULL, in_place, &other);
  failed = wrong(arrays[0], arrays[1], 3) || wrong(arrays[0] + 1, arrays[1] + 3, -2);
  pthread_join(thread, NULL);
  mirror_release();
  puts(failed || other || wrong(arrays[1], arrays[0], 4) ? "wrong" : "right");
  return 0;
}
