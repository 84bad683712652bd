"""Loaders in real training runs."""

import sys
from pathlib import Path

import pytest

from feedline import Loader
from tests.support.epochs import counting_source, flat, ids, joined, numbered
from tests.support.pipelines import build
from tests.support.programs import python

pytestmark = [pytest.mark.torch, pytest.mark.slow]


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and names Linux's loopback interface")
def test_a_killed_run_of_two_processes_resumes_and_uses_each_sample_once(tmp_path):
    import torch

    python(
        Path(__file__).with_name("distributed_training.py"),
        tmp_path,
        GLOO_SOCKET_IFNAME="lo",
        CUDA_VISIBLE_DEVICES="",
    )
    names = ("killed", "resumed", "shrunk", "unbroken")
    killed, resumed, shrunk, unbroken = (torch.load(tmp_path / f"{name}.pt") for name in names)
    assert list(map(len, killed["used"])) == [24, 0]
    assert list(map(sorted, resumed["used"])) == [list(range(45))] * 2
    assert resumed["used"] == unbroken["used"] and shrunk["used"] == unbroken["used"]
    torch.testing.assert_close(resumed["model"], unbroken["model"], rtol=0, atol=0)


def fit(folder, loader, resume_from=None, **options):
    """The samples of each training step and of each validation step. A checkpoint is kept of every step."""
    import lightning
    import torch

    trained, validated = [], []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            trained.append(flat(batch[0]))
            return self.layer(batch[0].reshape(-1, 1).float()).square().mean()

        def validation_step(self, batch):
            validated.append(flat(batch[0]))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1e-3)

    checkpoint = lightning.pytorch.callbacks.ModelCheckpoint
    savers = [
        checkpoint(folder / "steps", "{step}", every_n_train_steps=1, save_top_k=-1),
        checkpoint(folder / "epochs", "{epoch}", save_top_k=-1),
    ]
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=3, callbacks=savers, **quiet, **options)
    trainer.fit(Model(), loader, Loader(numbered(5, 2), "torch"), ckpt_path=resume_from)
    return trained, validated


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("limit", [None, 3])
def test_lightning_fits_and_resumes(tmp_path, limit):
    def shuffled():
        return Loader(numbered(14, 4), "torch", shuffle=True)

    reference, steps = shuffled(), limit or 4
    expected = joined(ids(reference)[:steps] for _ in range(3))
    trained, validated = fit(tmp_path, shuffled(), limit_train_batches=limit)
    assert trained == expected and validated == [[0, 1], [2, 3]] + [[0, 1], [2, 3], [4]] * 3
    for name, done in [*((f"steps/step={n}", n) for n in (2, steps, steps + 1)), ("epochs/epoch=0", steps)]:
        trained, _ = fit(tmp_path / "again", shuffled(), tmp_path / f"{name}.ckpt", limit_train_batches=limit)
        assert trained == expected[done:], name


@pytest.mark.filterwarnings("ignore")
def test_lightning_fits_on_an_external_source(tmp_path):
    trained, _ = fit(tmp_path, Loader(build(lambda: counting_source(2), 1), "torch"))
    assert trained == [[epoch, index] for epoch in range(3) for index in range(2)]
