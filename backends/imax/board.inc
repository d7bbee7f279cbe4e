/* Carries out the protocol's plans on a board, through the vendor's library. */
#include <stdio.h>
#include <stdlib.h>

#if KC_EMAX == 7
#define KC_BOARD emax7[lane]
#define KC_CLOCK(phase) get_nanosec(lane, phase)
#define KC_DMA(column) emax7_kick_dma(lane, column)
#define KC_PREPARE() emax7_pre_with_drain_cache()
int emax7_kick_dma(), emax7_pre_with_drain_cache(), get_nanosec();
#else
#define KC_BOARD emax6
#define KC_CLOCK(phase) get_nanosec(phase)
#define KC_DMA(column) emax6_kick_dma(column)
#define KC_PREPARE() emax6_pre_with_drain_cache()
int emax6_kick_dma(), emax6_pre_with_drain_cache(), get_nanosec();
#endif
#define KC_CHIP(chip) (((volatile struct reg_ctrl*)KC_BOARD.reg_ctrl)->i[chip])

enum { kc_array_busy = 0x0f, kc_ring_busy = 0xf0, kc_scon = 2, kc_exec = 3, kc_address_registers = 4 };

struct kc_write {
  unsigned char row, column, slot, per_chip;
  short hosts[4];
};

struct kc_assumption {
  const char* code;
  int host;
  unsigned long long value;
};

struct kc_image {
  struct kc_block plan;
  const char* name;
  int depth;
  const unsigned long long* words;
  int write_count;
  const struct kc_write* writes;
  const struct kc_assumption* assumptions;
  int shares_partitions;
};

/* One for each lane, shared by all files of the program. */
__attribute__((weak)) struct kc_state kc_imax_states[KC_EMAX == 7 ? 8 : 1];

static void kc_refuse(const struct kc_image* image, const char* code) {
  printf("block %s: error[%s]; build the program with kc cc to see the line\n", image->name, code);
  exit(1);
}

static void kc_wait(int lane, unsigned busy) {
  while (KC_CHIP(0).stat & (0xffff0000 | busy)) {
  }
}

static void kc_transfer_all(int lane, int phase) {
  const struct kc_state* state = &kc_imax_states[lane];
  int i;
  for (i = 0; i < state->transfer_count; ++i) {
    const struct kc_transfer* first = &state->transfers[i];
    unsigned bytes = first->bytes;
    if (first->phase != phase) continue;
    while (i + 1 < state->transfer_count && state->transfers[i + 1].joined) bytes += state->transfers[++i].bytes;
    KC_BOARD.rw = first->to_host;
    KC_BOARD.ddraddr = KC_BOARD.lmmaddr = first->top;
    KC_BOARD.dmalen = bytes / 4 - 1;
    KC_DMA(first->column);
  }
}

static void kc_drain(int lane) {
  KC_PREPARE();
  KC_CLOCK(NANOS_ARM);
  kc_plan_drain(&kc_imax_states[lane]);
  kc_transfer_all(lane, kc_before_turn);
  KC_CLOCK(NANOS_DRAIN);
}

static void kc_configure(const struct kc_image* image, int lane) {
  volatile Dll* to = (volatile Dll*)KC_CHIP(0).conf;
  unsigned i;
  if (8 << (KC_CHIP(0).stat >> 8 & 15) != image->depth) kc_refuse(image, "wrong-depth");
  KC_CHIP(0).mcid = image->plan.chips - 1;
  for (i = 0; i < image->depth * 4 * 32 / sizeof(Dll); ++i) to[i] = ((const Dll*)image->words)[i];
  kc_wait(lane, kc_ring_busy);
}

/* What chip 0 is given reaches all chips, so it comes first. */
static void kc_write_registers(const struct kc_image* image, int lane, const unsigned long long* all_values) {
  volatile struct i0* const chips = &KC_CHIP(0);
  const struct kc_write *write = image->writes, *end = write + image->write_count;
  const int chip_count = image->plan.chips, pitch = image->plan.values;
  for (; write != end; ++write) {
    const unsigned long long* values = all_values;
    volatile struct i0 *chip = chips, *last = chips + (write->per_chip ? chip_count : 1);
    for (; chip != last; ++chip, values += pitch) {
      union {
        Dll all;
        unsigned each[4];
      } addresses;
      if (write->slot != kc_address_registers) {
        chip->breg[write->row][write->column].br[write->slot] = values[write->hosts[0]];
        continue;
      }
      addresses.each[0] = values[write->hosts[0]];
      addresses.each[1] = values[write->hosts[1]];
      addresses.each[2] = values[write->hosts[2]];
      addresses.each[3] = values[write->hosts[3]];
      *(volatile Dll*)&chip->addr[write->row][write->column] = addresses.all;
    }
  }
}

/* Tells the units which addresses their transfers answer to. Where two ranges share a partition, `others` chooses. */
static void kc_write_bounds(int lane, int only_shared, int others) {
  const struct kc_state* state = &kc_imax_states[lane];
  const struct kc_block* block = state->block;
  const struct kc_range *range = block->ranges, *end = range + block->range_count;
  const struct kc_held* now = state->held[state->current];
  volatile struct i0* const chips = &KC_CHIP(0);
  for (; range != end; ++range) {
    const struct kc_held* held = now + range->entry;
    volatile struct i0 *chip = chips, *last = chips + (range->flags & kc_per_chip ? block->chips : 1);
    const int is_other = (range->flags & (kc_prefetches | kc_drains_late)) != 0;
    if (range->flags & kc_scratch || (block->entries[range->entry].sharer < 0 ? only_shared : is_other != others)) continue;
    for (; chip != last; ++chip, ++held) {
      *(volatile Ull*)&chip->addr[range->row][range->column].top =
          held->bytes ? (held->top + held->bytes - 1) << 32 | (unsigned)held->top : 0;
    }
  }
}

static void kc_launch_image(const struct kc_image* image, int lane, const unsigned long long* values) {
  struct kc_state* state = &kc_imax_states[lane];
  const struct kc_assumption* assumption;
  for (assumption = image->assumptions; assumption->code; ++assumption) {
    if (values[assumption->host] != assumption->value) kc_refuse(image, assumption->code);
  }
  if (!values[image->plan.inner_count] || (image->plan.outer_count >= 0 && !values[image->plan.outer_count])) return;
  if (state->block && state->block != &image->plan) kc_drain(lane);
  KC_PREPARE();
  KC_CLOCK(NANOS_ARM);
  kc_plan_launch(state, &image->plan, values);
  kc_transfer_all(lane, kc_before_turn);
  KC_CLOCK(NANOS_DRAIN);
  if (state->configures) kc_configure(image, lane);
  if (state->turns) {
    KC_CHIP(0).cmd = kc_scon;
    kc_wait(lane, kc_array_busy);
  }
  KC_CLOCK(NANOS_CONF);
  kc_write_registers(image, lane, values);
  KC_CLOCK(NANOS_REGV);
  kc_write_bounds(lane, 0, 0);
  KC_CLOCK(NANOS_RANGE);
  kc_transfer_all(lane, kc_before_run);
  KC_CLOCK(NANOS_LOAD);
  if (image->shares_partitions) kc_write_bounds(lane, 1, 1);
  KC_CHIP(0).cmd = kc_exec;
  kc_transfer_all(lane, kc_during_run);
  kc_wait(lane, kc_array_busy | kc_ring_busy);
  if (image->shares_partitions) kc_write_bounds(lane, 1, 0);
  KC_CLOCK(NANOS_EXEC);
}
