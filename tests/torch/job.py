"""job.py BLOCKS...: each rank normalises 1,000 numbers with its own count of blocks. More than 8 hang."""
import os
import sys
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

here = Path(__file__).resolve().parent
load("normalise", [str(here / "normalise.cu")], is_python_module=False,
     extra_include_paths=[str(here.parent.parent / "runtime/include")])
values = torch.ones(1000, device="cuda")
torch.ops.example.normalise_(values, 8)
assert torch.allclose(values, torch.full_like(values, 0.001))
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    torch.distributed.barrier()
torch.ops.example.normalise_(values, int(sys.argv[1 + int(os.environ.get("RANK", 0))]))
torch.cuda.synchronize()
if "RANK" in os.environ:
    torch.distributed.barrier()
