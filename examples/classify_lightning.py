"""Image classification in Lightning, whose Trainer takes a Loader as it takes a DataLoader."""

import lightning
import torch
from classify_pytorch import small_network
from recipes import training, validation

from feedline import Loader


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = small_network()

    def train_dataloader(self):
        return Loader(training(), "torch")

    def val_dataloader(self):
        return Loader(validation(), "torch")

    def training_step(self, batch):
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.network(images), labels.long())

    def validation_step(self, batch):
        images, labels = batch
        is_right = self.network(images).argmax(1) == labels
        self.log("accuracy", is_right.float().mean(), batch_size=len(labels), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.005)


if __name__ == "__main__":
    trainer = lightning.Trainer(max_epochs=8, logger=False, enable_checkpointing=False)
    trainer.fit(Classifier())
    print(f"accuracy {trainer.callback_metrics['accuracy']:.2f}")
