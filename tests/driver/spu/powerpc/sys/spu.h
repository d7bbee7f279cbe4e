/* The calls of PSL1GHT that kc's code makes, for one thread group, on libspe2. The addresses at which the SPEs reach
   each other are those that libspe2 gives, where a console has fixed ones. */
#include <libspe2.h>
#include <pthread.h>
#include <stdint.h>

typedef uint32_t u32, sys_spu_group_t, sys_spu_thread_t;
typedef uint64_t u64;
typedef spe_program_handle_t sysSpuImage;
typedef struct {
  int unused;
} sysSpuThreadGroupAttribute, sysSpuThreadAttribute, sysSpuThreadArgument;
enum { SPU_IMAGE_PROTECT = 0, SPU_SIGNAL1_OR = 1, SPU_Sig_Notify_1 = 12, THREAD_EXIT = 0x102 };

static spe_context_ptr_t contexts[8];
static pthread_t runners[8];
static u32 group_size;

#define SPU_THREAD_GET_LOCAL_STORAGE(spu, offset) ((uintptr_t)spe_ls_area_get(contexts[spu]) + (offset))
#define SPU_THREAD_GET_PROBLEM_STORAGE(spu, offset) \
  ((uintptr_t)spe_ps_area_get(contexts[spu], SPE_SIG_NOTIFY_1_AREA) + (offset))
#define sysSpuInitialize(spus, raw) ((void)0)
#define sysSpuImageImport(image, elf, type) ((image)->elf_image = (void*)(elf), 0)
#define sysSpuImageClose(image) ((void)0)
#define sysSpuThreadGroupCreate(group, count, priority, attributes) (*(group) = 0, group_size = (count), 0)
#define sysSpuThreadInitialize(thread, group, spu, image, attributes, arguments) \
  spe_program_load(contexts[*(thread) = (spu)] = spe_context_create(SPE_MAP_PS | SPE_CFG_SIGNOTIFY1_OR, NULL), image)
#define sysSpuThreadSetConfiguration(thread, value) ((value) != SPU_SIGNAL1_OR)
#define sysSpuThreadWriteMb(thread, word) \
  (spe_in_mbox_write(contexts[thread], &(word), 1, SPE_MBOX_ANY_NONBLOCKING) != 1)
#define sysSpuThreadWriteLocalStorage(thread, address, value, bytes) \
  (*(volatile u64*)SPU_THREAD_GET_LOCAL_STORAGE(thread, address) = (value), (bytes) != 8)
#define sysSpuThreadReadLocalStorage(thread, address, value, bytes)                                                \
  (spe_in_mbox_status(contexts[thread]), *(value) = *(volatile u32*)SPU_THREAD_GET_LOCAL_STORAGE(thread, address), \
   (bytes) != 4)

/* A thread must end with its status in the mailbox. */
static void* run_thread(void* context) {
  unsigned int entry = SPE_DEFAULT_ENTRY;
  if (spe_context_run(context, &entry, 0, NULL, NULL, NULL) != THREAD_EXIT || spe_out_mbox_status(context) != 1) {
    abort();
  }
  return NULL;
}

static int sysSpuThreadGroupStart(sys_spu_group_t group) {
  for (u32 spu = group; spu < group_size; ++spu) pthread_create(&runners[spu], NULL, run_thread, contexts[spu]);
  return 0;
}

static void sysSpuThreadGroupJoin(sys_spu_group_t group, u32* cause, u32* status) {
  for (u32 spu = group; spu < group_size; ++spu) *cause = *status = pthread_join(runners[spu], NULL);
}

static void sysSpuThreadGroupDestroy(sys_spu_group_t group) {
  for (u32 spu = group; spu < group_size; ++spu) spe_context_destroy(contexts[spu]);
}
