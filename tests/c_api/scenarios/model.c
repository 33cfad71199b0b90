// Random copies of every kind, against memcpy() on a model of the two segments.
#include "tests/c_api/harness/steps.h"

#define SIZE 200003U
#define STEPS 150
#define MAX_RANGES 6U

enum Operation { by_memcpy, by_block, by_dma, by_dma_memory, by_vector, by_gathering, operations };

struct Step {
  enum Operation operation;
  bool reads;
  unsigned count;
  dis_dma_vec_t ranges[MAX_RANGES];
};

static unsigned below(unsigned limit, uint64_t* random) {
  *random = *random * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(*random >> 33) % limit;
}

// Sizes of every order of magnitude, which often touch an end of the segments.
static dis_dma_vec_t random_range(uint64_t* random) {
  const unsigned limit = 1U << below(19, random);
  dis_dma_vec_t range = {.size = 1 + below(limit < SIZE ? limit : SIZE, random)};
  const unsigned room = SIZE - range.size;
  range.local_offset = below(8, random) == 0 ? room : below(room + 1, random);
  range.remote_offset = below(8, random) == 0 ? room : below(room + 1, random);
  return range;
}

static struct Step random_step(uint64_t* random) {
  struct Step step = {.operation = below(operations, random), .count = 1};
  step.reads = below(2, random);
  if (step.operation >= by_vector) {
    step.count += below(step.operation == by_vector ? MAX_RANGES : 4, random);
  }
  for (unsigned index = 0; index < step.count; ++index) {
    step.ranges[index] = random_range(random);
  }
  return step;
}

static void apply_to_model(const struct Step* step, uint8_t* local, uint8_t* remote) {
  for (const dis_dma_vec_t* range = step->ranges; range < step->ranges + step->count; ++range) {
    uint8_t* here = local + range->local_offset;
    uint8_t* there = remote + range->remote_offset;
    memcpy(step->reads ? here : there, step->reads ? there : here, range->size);
  }
}

static void drain(const struct Pair* pair) { OK(SCIWaitForDMAQueue, pair->queue, PATIENCE, 0); }

static void apply_by_cpu(const struct Step* step, const struct Pair* pair) {
  const dis_dma_vec_t range = step->ranges[0];
  const unsigned checked = SCI_FLAG_ERROR_CHECK;
  drain(pair);
  if (step->operation == by_memcpy) {
    OK(SCIMemCpy, pair->remote.sequence, pair->local.bytes + range.local_offset, pair->remote.map,
       range.remote_offset, range.size, checked | (step->reads ? SCI_FLAG_BLOCK_READ : 0));
  } else if (step->reads) {
    OK(SCITransferBlock, pair->remote.map, range.remote_offset, pair->local.map, range.local_offset,
       range.size, checked);
  } else {
    OK(SCITransferBlock, pair->local.map, range.local_offset, pair->remote.map, range.remote_offset,
       range.size, checked);
  }
}

static void apply_by_gathering(const struct Step* step, const struct Pair* pair, unsigned flags) {
  drain(pair);
  OK(SCIResetDMAQueue, pair->queue, 0);
  for (const dis_dma_vec_t* range = step->ranges; range < step->ranges + step->count; ++range) {
    OK(SCIEnqueueDMATransfer, pair->queue, pair->local.segment, pair->remote.segment,
       range->local_offset, range->remote_offset, range->size, flags);
  }
  OK(SCIPostDMAQueue, pair->queue, NULL, NULL, 0);
}

// DMA is left running, so that the next step queues behind it.
static void apply(struct Step* step, const struct Pair* pair) {
  const dis_dma_vec_t range = step->ranges[0];
  const unsigned flags = step->reads ? SCI_FLAG_DMA_READ : 0;
  if (step->operation == by_dma) {
    OK(SCIStartDmaTransfer, pair->queue, pair->local.segment, pair->remote.segment,
       range.local_offset, range.size, range.remote_offset, NULL, NULL, flags);
  } else if (step->operation == by_dma_memory) {
    OK(SCIStartDmaTransferMem, pair->queue, pair->local.bytes + range.local_offset,
       pair->remote.segment, range.size, range.remote_offset, NULL, NULL, flags);
  } else if (step->operation == by_vector) {
    OK(SCIStartDmaTransferVec, pair->queue, pair->local.segment, pair->remote.segment, step->count,
       step->ranges, NULL, NULL, flags);
  } else if (step->operation == by_gathering) {
    apply_by_gathering(step, pair, flags);
  } else {
    apply_by_cpu(step, pair);
  }
}

// Both roles play the same steps on a model, and each compares its own segment.
static void check_seed(const struct Pair* pair, unsigned seed) {
  static uint8_t models[2][SIZE];
  uint64_t random = seed;
  fill(models[OWNER], SIZE, 2 * seed);
  fill(models[USER], SIZE, 2 * seed + 1);
  memcpy(pair->local.bytes, models[role], SIZE);
  meet();
  for (int count = 0; count < STEPS; ++count) {
    struct Step step = random_step(&random);
    apply_to_model(&step, models[USER], models[OWNER]);
    if (role == USER) {
      apply(&step, pair);
    }
  }
  AS(USER) { drain(pair); }
  if (memcmp(pair->local.bytes, models[role], SIZE) != 0) {
    FAIL("with seed %u, the segment differs from the model", seed);
  }
}

SCENARIO(Model, CopiesAndDmaInAnyOrderDoWhatMemcpyWould, PAIR) {
  const struct Pair pair = pair_up(SIZE);
  for (unsigned seed = 1; seed <= 8; ++seed) {
    check_seed(&pair, seed);
  }
}
