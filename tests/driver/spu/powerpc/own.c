/* Runs own.s, whose ELF file is IMAGE. */
#include <libspe2.h>
#include <unistd.h>

static char data[48] __attribute__((aligned(16)));

int main(void) {
  spe_program_handle_t* program = spe_image_open(IMAGE);
  spe_context_ptr_t spe = spe_context_create(SPE_EVENTS_ENABLE, NULL);
  unsigned int entry = SPE_DEFAULT_ENTRY, word = 41;
  spe_stop_info_t stop;
  dup2(STDOUT_FILENO, STDERR_FILENO);
  if (spe_program_load(spe, program) != 0 || spe_in_mbox_write(spe, &word, 1, SPE_MBOX_ALL_BLOCKING) != 1) return 1;
  if (spe_context_run(spe, &entry, 0, data, NULL, &stop) != -1) return 1;
  if (spe_out_intr_mbox_read(spe, &word, 1, SPE_MBOX_ANY_NONBLOCKING) != 1) return 1;
  printf("answer %u\nreason %u, exception %d\n", word, stop.stop_reason, stop.result.spe_runtime_exception);
  return spe_context_destroy(spe) || spe_image_close(program);
}
