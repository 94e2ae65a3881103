"""Background loading of the numba kernels that the home page needs. The first start compiles them."""

import threading
from collections.abc import Iterator

lazy from sidlab.auditory.aim.model import AIM
lazy from sidlab.auditory.formants import find_formants
lazy from sidlab.frontends.sai import SAI
lazy from sidlab.sounds import Vowel

N_STEPS = 6


class WarmUp:
    """Progress of the warm-up thread. `ready_event` is clear only while the thread is loading kernels."""

    def __init__(self) -> None:
        self.step_labels: list[str] = []
        self.ready_event = threading.Event()
        self.ready_event.set()

    def start(self) -> None:
        self.ready_event.clear()
        threading.Thread(target=self._run_steps, name="sidlab-warm-up", daemon=True).start()

    def _run_steps(self) -> None:
        try:
            for label in self._iterate_steps():
                self.step_labels.append(label)
        finally:  # after an error, the page raises it again and reports it
            self.ready_event.set()

    def _iterate_steps(self) -> Iterator[str]:
        """Yield the label of each step before running it."""
        yield "the voice"
        aim = AIM()
        audio = Vowel(duration_s=0.1).render(aim.rate_hz)
        yield "the basilar membrane"
        aim.bmm(audio)
        yield "the hair cells"
        aim.nap(audio)
        yield "the strobes"
        aim.strobes(audio)
        yield "the auditory image"
        image = aim.sai(audio)
        yield "the formants"
        find_formants(image.spectral_profile, aim)
        self.ready_event.set()
        next(SAI().blocks(audio))  # not needed until the first click on a box
