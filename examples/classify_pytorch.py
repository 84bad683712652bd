"""Image classification in PyTorch, in one process or, with DDP, in several.

python examples/classify_pytorch.py
torchrun --standalone --nproc-per-node 2 examples/classify_pytorch.py
"""

import os

import torch
from recipes import training, validation
from torch import distributed, nn

from feedline import Loader


def small_network():
    torch.manual_seed(0)
    torch.set_num_threads(1)  # more would only wait for each other, in a network of this size
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 5, stride=2), nn.ReLU(), nn.Conv2d(16, 32, 3), nn.ReLU()),
        *(nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, 3)),
    )


if __name__ == "__main__":
    model = network = small_network()
    if is_distributed := "RANK" in os.environ:
        distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)

    loader = Loader(training(), "torch")  # it finds its rank, and needs neither a sampler nor set_epoch
    for _ in range(10):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels.long()).backward()
            optimizer.step()

    counts = torch.zeros(2)  # each image comes on one rank, once, so the sums are exact
    with torch.no_grad():
        for images, labels in Loader(validation(), "torch"):
            counts += torch.tensor([(network(images).argmax(1) == labels).sum(), len(labels)])
    if is_distributed:
        distributed.all_reduce(counts)
        distributed.destroy_process_group()
    if os.environ.get("RANK", "0") == "0":
        print(f"accuracy {counts[0] / counts[1]:.2f} on {counts[1]:.0f} images")
