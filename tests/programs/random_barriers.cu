// Seeded random programs over named barriers, mbarriers, clusters and asynchronous copies. In each step every thread
// gets a value from others by one of these means, at a random pace, and the host works out what it must be. It needs
// sm_90.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include <cuda/barrier>
#include <cuda/pipeline>
#include <random>

#include "../../examples/support.hpp"

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;

constexpr unsigned blocks = 4, threads = 128, steps = 24, row_bytes = threads * sizeof(unsigned);

enum class means : unsigned {
  warp_pairs,
  arrive_and_sync,
  barrier_votes,
  mbarrier_parity,
  mbarrier_token,
  library_barrier,
  cluster_read,
  remote_arrival,
  remote_atomic,
  async_store,
  bulk_load,
  bulk_multicast,
  bulk_to_peer,
  copy_groups,
  copy_arrival,
  library_pipeline,
  tile_scan,
  labeled_sum,
  count
};

struct step {
  means by;
  unsigned shift, slow_warp, words;  // `words` is a multiple of 4, from 4 to `threads`
};

struct program {
  step all[steps];
  unsigned table[steps][threads];
};

__host__ __device__ unsigned partner_of(unsigned thread, step now, unsigned among = threads) {
  return thread / among * among + (thread + now.shift) % among;
}

__host__ __device__ unsigned stirred(unsigned value) { return (value ^ value >> 15) * 33; }

// What a thread gets. `before` has the values of all blocks.
unsigned model(const program& code, unsigned number, const std::vector<unsigned>& before, unsigned block, unsigned me) {
  const step now = code.all[number];
  const unsigned *own = &before[block * threads], *peer = &before[(block ^ 1) * threads], *table = code.table[number];
  const unsigned partner = partner_of(me, now);
  unsigned sum = 0;
  switch (now.by) {
    case means::warp_pairs: return own[partner_of(me, now, 64)];
    case means::arrive_and_sync: return me < 64 ? 0 : own[partner % 64];
    case means::barrier_votes:
      for (unsigned i = 0; i < threads; ++i) sum += own[i] & 1;
      return sum;
    case means::mbarrier_parity:
    case means::mbarrier_token:
    case means::library_barrier: return own[partner];
    case means::cluster_read:
    case means::remote_arrival:
    case means::async_store:
    case means::bulk_to_peer: return peer[partner];
    case means::remote_atomic:
      for (unsigned i = 0; i < threads; ++i) sum += peer[i];
      return sum;
    case means::bulk_load: return table[partner % now.words];
    case means::copy_groups: return partner < now.words ? table[partner] : 0;
    case means::bulk_multicast:
    case means::copy_arrival:
    case means::library_pipeline: return table[partner];
    case means::tile_scan:
      for (unsigned i = me / 16 * 16; i <= me; ++i) sum += own[i];
      return sum;
    default:
      for (unsigned i = me / 32 * 32; i < me / 32 * 32 + 32; ++i) sum += own[i] % 3 == own[me] % 3 ? own[i] : 0;
      return sum;
  }
}

__device__ unsigned address(const void* shared) { return static_cast<unsigned>(__cvta_generic_to_shared(shared)); }

__device__ unsigned in_peer(const void* shared) {
  unsigned mapped;
  asm("{ .reg .u32 rank; mov.u32 rank, %%cluster_ctarank; xor.b32 rank, rank, 1; mapa.shared::cluster.u32 %0, %1, "
      "rank; }"
      : "=r"(mapped)
      : "r"(address(shared)));
  return mapped;
}

__device__ void wait(const std::uint64_t* mbarrier, unsigned parity) {
  asm volatile(
      "{\n .reg .pred done;\n AGAIN:\n"
      " mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;\n"
      " @!done bra AGAIN;\n}" ::"r"(address(mbarrier)),
      "r"(parity)
      : "memory");
}

// All threads arrive, and one of the first warp announces the bytes.
__device__ void expect(std::uint64_t* mbarrier, unsigned bytes) {
  asm volatile(
      "{ .reg .pred leads; elect.sync _|leads, 0xffffffff; setp.lt.and.u32 leads, %2, 32, leads;"
      "@leads mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1; @!leads mbarrier.arrive.shared.b64 _, [%0]; }" ::"r"(
          address(mbarrier)),
      "r"(bytes), "r"(threadIdx.x)
      : "memory");
}

// Each step has rows and an mbarrier of its own. The last three serve all steps, and so go through many phases.
struct storage {
  alignas(16) unsigned sent[steps][threads], received[steps][threads];
  std::uint64_t mbarriers[steps], reused;
  cuda::barrier<cuda::thread_scope_block> barrier;
  cuda::pipeline_shared_state<cuda::thread_scope_block, 2> stages;
};

struct thread_state {
  storage& shared;
  cuda::pipeline<cuda::thread_scope_block>& pipeline;
  unsigned parity;
};

__device__ unsigned in_block(thread_state& self, step now, unsigned number, unsigned value) {
  const unsigned me = threadIdx.x, partner = partner_of(me, now), *sent = self.shared.sent[number];
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  unsigned got = 0;
  std::uint64_t token = 0;
  switch (now.by) {
    case means::warp_pairs:
      asm volatile("bar.sync %0, 64;" ::"r"(1 + me / 64) : "memory");
      return sent[partner_of(me, now, 64)];
    case means::arrive_and_sync:
      if (me < 64) {
        asm volatile("barrier.arrive 3, %0;" ::"n"(threads) : "memory");
      } else {
        asm volatile("barrier.cta.sync 3, %0;" ::"n"(threads) : "memory");
        got = sent[partner % 64];
      }
      __syncthreads();
      return got;
    case means::barrier_votes:
      asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 0; bar.red.popc.u32 %0, 4, !p; }" : "=r"(got) : "r"(value & 1));
      return got;
    case means::mbarrier_parity:
      asm volatile("mbarrier.arrive.b64 _, [%0];" ::"l"(&self.shared.reused) : "memory");
      wait(&self.shared.reused, self.parity++ % 2);
      return sent[partner];
    case means::mbarrier_token:
      asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(address(&self.shared.reused)) : "memory");
      // NOLINTNEXTLINE(bugprone-infinite-loop): the asm sets it
      for (++self.parity; got == 0;)
        asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
                     : "=r"(got)
                     : "r"(address(&self.shared.reused)), "l"(token)
                     : "memory");
      return sent[partner];
    case means::library_barrier: self.shared.barrier.wait(self.shared.barrier.arrive()); return sent[partner];
    case means::tile_scan: return cg::inclusive_scan(cg::tiled_partition<16>(warp), value);
    default: return cg::reduce(cg::labeled_partition(warp, value % 3), value, cg::plus<unsigned>());
  }
}

__device__ unsigned from_peer(storage& shared, step now, unsigned number, unsigned value) {
  const unsigned me = threadIdx.x, partner = partner_of(me, now);
  unsigned *sent = shared.sent[number], *received = shared.received[number];
  std::uint64_t* mbarrier = &shared.mbarriers[number];
  const cg::cluster_group cluster = cg::this_cluster();
  switch (now.by) {
    case means::cluster_read:
      asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
      return cluster.map_shared_rank(sent, cluster.block_rank() ^ 1)[partner];
    case means::remote_atomic:
      asm volatile("red.relaxed.cluster.shared::cluster.add.u32 [%0], %1;" ::"r"(in_peer(received)), "r"(value)
                   : "memory");
      cluster.sync();
      return received[0];
    case means::remote_arrival:
      asm volatile(
          "st.shared::cluster.u32 [%0], %1; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%2];" ::"r"(
              in_peer(received + me)),
          "r"(value), "r"(in_peer(mbarrier))
          : "memory");
      break;
    case means::async_store:
      expect(mbarrier, row_bytes);
      asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], %1, [%2];" ::"r"(
                       in_peer(received + me)),
                   "r"(value), "r"(in_peer(mbarrier))
                   : "memory");
      break;
    default:
      asm volatile("fence.proxy.async;" ::: "memory");
      __syncthreads();
      expect(mbarrier, row_bytes);
      if (me == 0)
        asm volatile(
            "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                in_peer(received)),
            "r"(address(sent)), "r"(row_bytes), "r"(in_peer(mbarrier))
            : "memory");
  }
  wait(mbarrier, 0);
  return received[partner];
}

__device__ unsigned from_table(thread_state& self, step now, unsigned number, const unsigned* table) {
  const unsigned me = threadIdx.x, partner = partner_of(me, now), half = cg::this_cluster().block_rank() * threads / 2;
  unsigned* received = self.shared.received[number];
  std::uint64_t* mbarrier = &self.shared.mbarriers[number];
  switch (now.by) {
    case means::bulk_load:
      expect(mbarrier, 4 * now.words);
      if (me == 0)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                         address(received)),
                     "l"(table), "r"(4 * now.words), "r"(address(mbarrier))
                     : "memory");
      wait(mbarrier, 0);
      return received[partner % now.words];
    case means::bulk_multicast:
      expect(mbarrier, row_bytes);
      if (me == 0)
        asm volatile(
            "{ .reg .b16 both; mov.b16 both, 3;"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
            " [%0], [%1], %2, [%3], both; }" ::"r"(address(received + half)),
            "l"(table + half), "r"(row_bytes / 2), "r"(address(mbarrier))
            : "memory");
      wait(mbarrier, 0);
      break;
    case means::copy_groups:
      received[me] = ~0U;
      __syncthreads();
      asm volatile(
          "cp.async.ca.shared.global [%0], [%1], 4, %2; cp.async.commit_group; cp.async.commit_group;"
          "cp.async.wait_group 1;" ::"r"(address(received + me)),
          "l"(table + me), "r"(me < now.words ? 4 : 0)
          : "memory");
      __syncthreads();
      break;
    case means::copy_arrival:
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.mbarrier.arrive.noinc.shared.b64 [%2];" ::"r"(
                       address(received + me)),
                   "l"(table + me), "r"(address(mbarrier))
                   : "memory");
      wait(mbarrier, 0);
      break;
    default:
      self.pipeline.producer_acquire();
      cuda::memcpy_async(received + me, table + me, sizeof(unsigned), self.pipeline);
      self.pipeline.producer_commit();
      self.pipeline.consumer_wait();
      self.pipeline.consumer_release();
  }
  return received[partner];
}

__global__ void __cluster_dims__(2) interpret(const program* code, unsigned* values) {
  __shared__ storage shared;
  const unsigned me = threadIdx.x;
  for (auto& row : shared.received) row[me] = 0;
  if (me <= steps)
    asm volatile(
        "mbarrier.init.shared.b64 [%0], %1;" ::"r"(address(me < steps ? &shared.mbarriers[me] : &shared.reused)),
        "r"(threads)
        : "memory");
  if (me == 0) init(&shared.barrier, threads);
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
  auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &shared.stages);
  cg::this_cluster().sync();

  thread_state self{shared, pipeline, 0};
  unsigned value = values[blockIdx.x * threads + me];
  for (unsigned number = 0; number < steps; ++number) {
    const step now = code->all[number];
    if (now.slow_warp == blockIdx.x % 2 * 4 + me / 32) __nanosleep(40 * now.shift);
    shared.sent[number][me] = value;
    __syncwarp();
    const bool is_remote =
        (now.by >= means::cluster_read && now.by <= means::async_store) || now.by == means::bulk_to_peer;
    const bool is_copy = now.by >= means::bulk_load && now.by <= means::library_pipeline;
    value = stirred(value) + (is_remote ? from_peer(shared, now, number, value)
                              : is_copy ? from_table(self, now, number, code->table[number])
                                        : in_block(self, now, number, value));
    __syncwarp();
  }
  values[blockIdx.x * threads + me] = value;
  cg::this_cluster().sync();
}

// Returns a digest of the results, and throws if they are not the model's.
unsigned run_seed(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](unsigned bound) { return static_cast<unsigned>(random() % bound); };
  std::vector<program> code(1);
  for (step& each : code[0].all)
    each = {static_cast<means>(below(static_cast<unsigned>(means::count))), below(threads), below(10),
            4 + 4 * below(threads / 4)};
  for (auto& row : code[0].table)
    for (unsigned& entry : row) entry = below(~0U);
  std::vector<unsigned> wanted(blocks * threads);
  for (unsigned& value : wanted) value = below(~0U);

  const support::device_array<program> loaded(code);
  const support::device_array<unsigned> values(wanted);
  interpret<<<blocks, threads>>>(loaded.data(), values.data());
  support::check(cudaGetLastError());
  for (unsigned number = 0; number < steps; ++number) {
    const std::vector<unsigned> before = wanted;
    for (unsigned i = 0; i < wanted.size(); ++i)
      wanted[i] = stirred(before[i]) + model(code[0], number, before, i / threads, i % threads);
  }
  const std::vector<unsigned> found = values.to_host();
  if (found != wanted) throw std::runtime_error("seed " + std::to_string(seed) + " differs from the model");
  unsigned digest = 0;
  for (const unsigned value : found) digest = digest * 31 + value;
  return digest;
}

// `random_barriers SEEDS`
int main(int argc, char** argv) {
  try {
    const unsigned long seeds = argc > 1 ? std::stoul(argv[1]) : 1;
    for (unsigned seed = 0; seed < seeds; ++seed) std::printf("%u: %08x\n", seed, run_seed(seed));
    std::puts("passed");
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
