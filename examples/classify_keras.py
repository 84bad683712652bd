"""Image classification in Keras, from a tf.data data set."""

import keras
from keras import layers
from recipes import training, validation

from feedline import Loader
from feedline.plugin.tf import DALIDataset

if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            layers.Conv2D(16, 5, strides=2, activation="relu"),
            layers.Conv2D(32, 3, activation="relu"),
            layers.GlobalMaxPooling2D(),
            layers.Dense(3),
        ]
    )
    model.compile(keras.optimizers.Adam(0.005), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(DALIDataset(training("HWC")), epochs=8, steps_per_epoch=15, shuffle=False, verbose=2)

    # The data set is endless. A Loader gives every image exactly once.
    is_right = []
    for images, labels in Loader(validation("HWC")):
        is_right.extend(model(images).numpy().argmax(1) == labels)
    print(f"accuracy {sum(is_right) / len(is_right):.2f} on {len(is_right)} images")
