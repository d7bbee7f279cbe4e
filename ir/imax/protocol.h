#pragma once

/* The host's side of a launch: which windows move between memory and the LMMs, and when. This file is C, because
   the code for a board includes its text, and the machine model runs the same decisions. */

enum { kc_most_chips = 4, kc_most_ranges = 512, kc_longest_join = 32768 };
enum { kc_reads = 1, kc_writes = 2, kc_prefetches = 4, kc_drains_late = 8, kc_scratch = 16, kc_per_chip = 32 };
enum { kc_before_turn, kc_before_run, kc_during_run };
enum { kc_filled = -1, kc_unfilled = -2 };

/* A partition of a row's LMM, and the window that it holds. */
struct kc_range {
  unsigned char row, column;       /* The column is the one that transfers go through. */
  unsigned char quarter, quarters; /* Where it starts in the LMM, and its size. */
  unsigned char flags;
  short top, words, force; /* Host values. */
  short twin;              /* The first range of the same window in the same column: one transfer fills both. */
  short turned;            /* The range whose contents it finds after the ring has turned, or -1. */
  short sharer;            /* The other range of its partition, where one is a prefetch or a late drain, or -1. */
  /* The bytes that unconditional stores write in each iteration, in each inner loop and in each launch. */
  short each_iteration, each_loop, each_launch;
};

struct kc_block {
  int lmm_bytes, chips, mapdist;
  int values;                   /* How many host values each chip has. */
  int inner_count, outer_count; /* Host values; the second may be -1. */
  int trigger;                  /* The host value whose change turns the ring, or -1. */
  int fills_gaps;               /* A window that the stores may not cover is filled first. */
  int range_count;
  const struct kc_range* ranges; /* By column, and then by row. */
};

struct kc_held {
  unsigned long long top;
  unsigned bytes; /* 0 if the range holds nothing. */
  unsigned char valid, dirty, forced;
  short source; /* The range of the last launch that had these contents, kc_filled or kc_unfilled. */
};

struct kc_transfer {
  unsigned long long top;
  unsigned bytes;
  short range;
  unsigned char chip, column, phase, to_host;
  unsigned char joined; /* It goes on where the one before ends, as part of the same DMA. */
};

struct kc_state {
  const struct kc_block* block;
  unsigned long long trigger;
  int current, configures, turns, transfer_count;
  unsigned joined_bytes;
  struct kc_held held[2][kc_most_chips][kc_most_ranges];
  struct kc_transfer transfers[2 * kc_most_chips * kc_most_ranges];
};

static inline int kc_overlap(const struct kc_held* a, const struct kc_held* b) {
  return a->bytes && b->bytes && a->top < b->top + b->bytes && b->top < a->top + a->bytes;
}

/* Whether two windows would share bytes of one partition. */
static inline int kc_collide(const struct kc_held* a, const struct kc_held* b, unsigned partition) {
  return (b->top - a->top) % partition < a->bytes || (a->top - b->top) % partition < b->bytes;
}

static inline void kc_add_transfer(struct kc_state* state, int phase, int to_host, int chip, int range,
                                   const struct kc_held* held) {
  struct kc_transfer* next = &state->transfers[state->transfer_count];
  next->top = held->top;
  next->bytes = held->bytes;
  next->range = (short)range;
  next->chip = (unsigned char)chip;
  next->column = state->block->ranges[range].column;
  next->phase = (unsigned char)phase;
  next->to_host = (unsigned char)to_host;
  next->joined = state->transfer_count > 0 && next[-1].phase == phase && next[-1].to_host == to_host &&
                 next[-1].chip == chip && next[-1].column == next->column &&
                 next[-1].top + next[-1].bytes == held->top && state->joined_bytes < kc_longest_join;
  state->joined_bytes = (next->joined ? state->joined_bytes : 0) + held->bytes;
  ++state->transfer_count;
}

static inline void kc_write_back(struct kc_state* state, int phase, int chip, int range, struct kc_held* held) {
  held->dirty = 0;
  if (chip == 0 || state->block->ranges[range].flags & kc_per_chip) kc_add_transfer(state, phase, 1, chip, range, held);
}

/* Plans `drain_dirty_lmm`. It must also come before the launch of another block. */
static inline void kc_plan_drain(struct kc_state* state) {
  int chip, i;
  state->transfer_count = 0;
  for (chip = 0; state->block && chip < state->block->chips; ++chip) {
    for (i = 0; i < state->block->range_count; ++i) {
      struct kc_held* held = &state->held[state->current][chip][i];
      if (held->dirty) kc_write_back(state, kc_before_turn, chip, i, held);
    }
  }
}

/* Whether a window of this launch, in a range that has one of the flags, overlaps `held`. */
static inline int kc_meets(const struct kc_state* state, const struct kc_held* held, int flags) {
  int chip, i;
  for (i = 0; i < state->block->range_count; ++i) {
    if (!(state->block->ranges[i].flags & flags)) continue;
    for (chip = 0; chip < state->block->chips; ++chip) {
      const struct kc_held* other = &state->held[state->current][chip][i];
      if (other != held && kc_overlap(held, other)) return 1;
    }
  }
  return 0;
}

/* Records the windows of this launch, and finds those that the last one left in the right partition. */
static inline void kc_find_sources(struct kc_state* state, int chip, const unsigned long long* values) {
  const struct kc_block* block = state->block;
  const struct kc_held* before = state->held[!state->current][chip];
  const unsigned long long loops = block->outer_count < 0 ? 1 : values[block->outer_count];
  int i, look;
  for (i = 0; i < block->range_count; ++i) {
    const struct kc_range* range = &block->ranges[i];
    struct kc_held* held = &state->held[state->current][chip][i];
    const unsigned long long stored =
        (range->each_iteration * values[block->inner_count] + range->each_loop) * loops + range->each_launch;
    held->top = values[range->top];
    held->bytes = held->top && !(range->flags & kc_scratch) ? 4 * (unsigned)values[range->words] : 0;
    held->valid = held->bytes != 0;
    held->dirty = 0;
    held->forced = values[range->force] != 0 && !(range->flags & (kc_prefetches | kc_drains_late));
    held->source = held->valid && (held->forced || range->flags & (kc_reads | kc_prefetches) ||
                                   (range->flags & kc_writes && block->fills_gaps && stored < held->bytes))
                       ? kc_filled
                       : kc_unfilled;
    for (look = 0; look < 2 && !state->configures && !held->forced && held->valid; ++look) {
      const int from = look ? range->sharer : state->turns ? range->turned : i;
      if (from < 0 || !before[from].valid || before[from].top != held->top || before[from].bytes != held->bytes)
        continue;
      /* The host may have changed results that it has been given. */
      if (range->flags & (kc_writes | kc_drains_late) && !before[from].dirty) continue;
      held->source = (short)from;
      break;
    }
  }
}

/* Gives up a prefetch or a late drain that would meet data in use, and sends home the results that cannot stay. */
static inline void kc_plan_write_backs(struct kc_state* state, int chip) {
  const struct kc_block* block = state->block;
  struct kc_held* before = state->held[!state->current][chip];
  struct kc_held* now = state->held[state->current][chip];
  int i;
  for (i = 0; i < block->range_count; ++i) {
    const struct kc_range* range = &block->ranges[i];
    const int from = now[i].source;
    if (range->flags & (kc_prefetches | kc_drains_late)) {
      const int late = range->flags & kc_drains_late;
      if ((late && (from < 0 || before[from].forced)) ||
          (range->sharer >= 0 && kc_collide(&now[i], &now[range->sharer], block->lmm_bytes / 4 * range->quarters)) ||
          kc_meets(state, &now[i], late ? kc_reads | kc_writes | kc_prefetches : kc_writes)) {
        now[i].bytes = now[i].valid = 0;
        now[i].source = kc_unfilled;
      } else if (late) {
        now[i].dirty = 1;
        before[from].dirty = 0;
      }
    } else if (range->flags & kc_writes && from >= 0 && !before[from].forced && block->mapdist == 0 &&
               !kc_meets(state, &now[i], kc_reads | kc_prefetches)) {
      before[from].dirty = 0;
    }
  }
  for (i = 0; i < block->range_count && !state->configures; ++i) {
    if (before[i].dirty) kc_write_back(state, kc_before_turn, chip, i, &before[i]);
  }
}

static inline void kc_plan_fills(struct kc_state* state, int phase) {
  const struct kc_block* block = state->block;
  unsigned char sent[kc_most_ranges];
  int chip, i;
  for (chip = 0; chip < block->chips; ++chip) {
    for (i = 0; i < block->range_count; ++i) {
      const struct kc_range* range = &block->ranges[i];
      struct kc_held* held = &state->held[state->current][chip][i];
      sent[i] = 0;
      if (phase == kc_during_run && held->dirty) kc_write_back(state, phase, chip, i, held);
      if (held->source != kc_filled || (phase == kc_during_run) != !!(range->flags & kc_prefetches)) continue;
      if (sent[range->twin] || (chip > 0 && !(range->flags & kc_per_chip))) continue;
      sent[range->twin] = 1;
      kc_add_transfer(state, phase, 0, chip, i, held);
    }
  }
}

/* Marks the results as dirty, and forgets every other copy of the memory that they will go to. */
static inline void kc_mark_results(struct kc_state* state) {
  const struct kc_block* block = state->block;
  unsigned long long end = 0, start = ~0ULL;
  int pass, chip, i;
  for (pass = 0; pass < 2; ++pass) {
    for (chip = 0; chip < block->chips; ++chip) {
      for (i = 0; i < block->range_count; ++i) {
        struct kc_held* held = &state->held[state->current][chip][i];
        if (!held->bytes) continue;
        if (block->ranges[i].flags & kc_writes) {
          held->dirty = 1;
          if (held->top < start) start = held->top;
          if (held->top + held->bytes > end) end = held->top + held->bytes;
        } else if (pass && held->top < end && start < held->top + held->bytes && kc_meets(state, held, kc_writes)) {
          held->valid = 0;
        }
      }
    }
  }
}

/* Plans a launch. `values` holds the host values of one chip after another. */
static inline void kc_plan_launch(struct kc_state* state, const struct kc_block* block,
                                  const unsigned long long* values) {
  const unsigned long long trigger = block->trigger < 0 ? 0 : values[block->trigger];
  int chip;
  state->configures = state->block != block;
  state->turns = !state->configures && block->mapdist > 0 && trigger != state->trigger;
  state->block = block;
  state->trigger = trigger;
  state->current = !state->current;
  state->transfer_count = 0;
  for (chip = 0; chip < block->chips; ++chip) kc_find_sources(state, chip, values + chip * block->values);
  for (chip = 0; chip < block->chips; ++chip) kc_plan_write_backs(state, chip);
  kc_plan_fills(state, kc_before_run);
  kc_plan_fills(state, kc_during_run);
  kc_mark_results(state);
}
