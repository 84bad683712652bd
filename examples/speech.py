"""Speech recognition: padded log-mel features, their lengths and the transcripts. Needs feedline[audio].

To see the features: feedline preview examples/speech.py:training -o batch.png
"""

import toy_data

from feedline import Loader, fn, pipeline_def


@pipeline_def(batch_size=4, seed=1)
def training():
    waves, texts = fn.readers.nemo_asr(
        manifest_filepaths=toy_data.speech(),
        sample_rate=16000,
        read_sample_rate=False,
        read_text=True,
        random_shuffle=True,
    )
    power = fn.spectrogram(fn.preemphasis_filter(waves), nfft=512, window_length=320, window_step=160)
    mel = fn.to_decibels(fn.mel_filter_bank(power, sample_rate=16000, nfilter=40), cutoff_db=-80)
    return {"features": fn.pad(fn.normalize(mel)), "frames": mel.shape()[1], "text": texts}


if __name__ == "__main__":
    for batch in Loader(training(), ragged=["text"]):
        print(batch["features"].shape, batch["frames"], [bytes(text).decode() for text in batch["text"]])
