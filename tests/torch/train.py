"""train.py ROUNDS [WAIT PASS]: trains two models with loader workers, torch.compile and a CUDA graph.

The small one keeps the host busy, and the large one the GPU. For each it prints its name, a digest of the weights,
the kernels that the profiler saw in a last round, and the median milliseconds of a step. The large one is steadier, and
gets a tenth of the rounds. With two pipes, it reads a line before each round and writes one after it, so that copies
can take turns, all on one core.
"""
import hashlib
import os
import statistics
import sys
import time

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
import torch

torch.manual_seed(0)
torch.use_deterministic_algorithms(True)
torch.set_float32_matmul_precision("high")
ROUNDS, STEPS, TOKENS = int(sys.argv[1]), 16, 1000
turns = [open(pipe, "r+b", buffering=0) for pipe in sys.argv[2:]]


def network(width):
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(width, width, device="cuda"), torch.nn.GELU())]
    return torch.nn.Sequential(*layers)


def rounds_of(student, batch, width):
    teacher = network(width).requires_grad_(False)
    compiled = torch.compile(student, dynamic=False)
    optimiser = torch.optim.Adam(student.parameters())
    embedding = torch.randn(TOKENS, width, device="cuda")
    tokens, graph = torch.zeros(batch, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    teacher(embedding[tokens])
    # A loader's thread may be pinning memory meanwhile.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        inputs = embedding[tokens]
        targets = teacher(inputs)
    data = torch.randint(TOKENS, (ROUNDS + 2, STEPS, batch))
    loader = iter(torch.utils.data.DataLoader(data, batch_size=None, num_workers=2, pin_memory=True))

    while True:
        start = time.perf_counter()
        for row in next(loader):
            tokens.copy_(row, non_blocking=True)
            graph.replay()
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(compiled(inputs), targets).backward()
            optimiser.step()
        torch.cuda.synchronize()
        yield 1000 * (time.perf_counter() - start) / STEPS


def in_turn(rounds):
    if turns:
        turns[0].readline()
    ms = next(rounds)
    if turns:
        turns[1].write(b"\n")
    return ms


models = []
for name, batch, width in ("small", 256, 512), ("large", 4096, 4096):
    student = network(width)
    rounds = rounds_of(student, batch, width)
    next(rounds)
    models.append((name, student, rounds))
if turns:
    # Only this thread moves: cores differ by more than what is measured.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
counts = ROUNDS, (ROUNDS + 9) // 10
times = [statistics.median(in_turn(rounds) for _ in range(count)) for (_, _, rounds), count in zip(models, counts)]
for (name, student, rounds), ms in zip(models, times):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True) as profile:
        next(rounds)
    kernels = sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events())
    weights = torch.nn.utils.parameters_to_vector(student.parameters()).detach().cpu().numpy()
    print(name, hashlib.sha256(weights.tobytes()).hexdigest()[:16], kernels, f"{ms:.3f}")
