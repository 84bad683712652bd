"""What the consumer has got, and how long it has waited. All times are nanoseconds."""

import time

from feedline._tape.meter import Meter


class Tally:
    """Counts from the delivery of the first batch, so that start-up is left out."""

    def __init__(self) -> None:
        self.batches = self.samples = 0
        self.first = self.latest = 0  # deliveries, by `time.perf_counter_ns`
        self.waited = self.in_sources = 0
        self.away = 0  # the consumer's time for its own work, between the last two deliveries
        self._spent = 0  # waiting and in sources, up to the latest delivery

    def restart(self) -> None:
        """Counts afresh from the next delivery."""
        self.first = 0

    def delivered(self, samples: int, meter: Meter) -> None:
        now, spent = time.perf_counter_ns(), self.waited + self.in_sources
        if self.first:
            self.batches += 1
            self.samples += samples
            self.away = now - self.latest - (spent - self._spent)
        else:
            self.first = now
            self.batches = self.samples = self.waited = self.in_sources = spent = 0
            meter.clear()
        self.latest, self._spent = now, spent
