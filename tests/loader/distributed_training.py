"""Training runs on gloo, each with its file: one that is killed and resumed in two ways, and one that is not."""

import multiprocessing
import os
import shutil
import signal
import sys
import uuid
from pathlib import Path

import torch
import torch._dynamo
from torch import distributed

from feedline import Loader, fn, pipeline_def


@pipeline_def(batch_size=4, num_threads=1)
def samples():
    return fn.readers.file(files=[__file__] * 45, random_shuffle=True)[1], fn.random.uniform()


def train(file, store, rank, world_size, last_step):
    loader = Loader(samples(seed=12 + rank), "torch")  # before there is a process group
    distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=world_size)
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    saved, steps = {"used": [[], []]}, 0
    if file.exists():
        saved = torch.load(file, weights_only=True)
        model.load_state_dict(saved["model"])
        loader.load_state_dict(saved["loader"])
    for epoch in range(loader.epoch, 2):
        loader.set_epoch(epoch)
        for numbers, noise in loader:
            optimizer.zero_grad()
            (model(numbers / 45) - noise[:, None]).square().mean().backward()
            optimizer.step()
            everyones = [None] * world_size
            distributed.all_gather_object(everyones, numbers.flatten().tolist())
            saved["used"][epoch] += [number for each in everyones for number in each]
            if rank == 0:
                torch.save(saved | {"model": model.state_dict(), "loader": loader.state_dict()}, file)
            distributed.barrier()
            if (steps := steps + 1) == last_step:
                os.kill(os.getpid(), signal.SIGKILL)
    distributed.destroy_process_group()


def run(file, world_size, last_step=None):
    """The exit codes of the ranks."""
    store = file.with_name(uuid.uuid4().hex).as_uri()
    start = multiprocessing.get_context("fork").Process
    ranks = [
        start(target=train, args=(file, store, n, world_size, last_step), daemon=True)
        for n in range(world_size)
    ]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(100)
    return [rank.exitcode for rank in ranks]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    assert -signal.SIGKILL in run(folder / "killed.pt", 2, last_step=3)
    for name, world_size in [("resumed", 2), ("shrunk", 1)]:
        shutil.copy(folder / "killed.pt", folder / f"{name}.pt")
        assert run(folder / f"{name}.pt", world_size) == [0] * world_size
    assert run(folder / "unbroken.pt", 2) == [0, 0]
