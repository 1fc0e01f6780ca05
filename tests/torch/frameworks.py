"""frameworks.py jax|cupy|generate: prints a digest of some work, which is to be the same under warpdog and bare."""
import hashlib
import os
import signal
import sys
import time

signal.alarm(150)
os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", XLA_FLAGS="--xla_gpu_deterministic_ops=true", HF_HUB_OFFLINE="1")


def with_jax():
    import jax

    matrix = jax.random.normal(jax.random.key(0), (512, 512))
    return jax.device_get(jax.jit(jax.grad(lambda weights: jax.numpy.tanh(weights @ matrix).sum()))(matrix))


def with_cupy():
    import cupy

    import warpdog

    source = """#include <warpdog/layout/word.hpp>
                extern "C" __global__ void width(int* out) { *out = sizeof(warpdog::layout::word); }"""
    kernel = cupy.RawKernel(source, "width", options=("-std=c++17", "-I" + warpdog.get_include()), backend="nvcc")
    values = cupy.random.default_rng(0).integers(100, size=1 << 20, dtype=cupy.int32)
    kernel((1,), (1,), (values,))
    return cupy.fft.fft(cupy.sort(values).astype(cupy.float32)).get()


def with_generate():
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=2, n_embd=128, n_head=4)).cuda().eval()
    return model.generate(torch.tensor([[1, 2, 3]]).cuda(), max_new_tokens=64, do_sample=True, pad_token_id=0).cpu().numpy()


work = globals()["with_" + sys.argv[1]]
first = work().tobytes()
# Long enough for its stacks to be taken.
time.sleep(2.5)
print("digest", hashlib.sha256(first + work().tobytes()).hexdigest())
