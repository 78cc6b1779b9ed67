"""Fills a corpus for each target: seeds.py CORPUS TARGET...

The capture's also gets a real run of one faulty sample of each rule.
"""

import contextlib
import itertools
import sys
import tempfile
from pathlib import Path

from support.cuda import choose_gpu
from support.fuzz_seeds import capture_seed, write_seeds
from support.hpcdiag import Hpcdiag, Recording
from support.mpi import find_mpi, launch_environment
from support.paths import SAMPLES, Unavailable
from support.samples import Sample


def record(sample: Sample, hpcdiag: Hpcdiag) -> Recording:
    if sample.source.suffix == ".cu":
        return choose_gpu(simulated=True).record(hpcdiag, sample, virtual_time=True)
    name = sample.mpi_names()[0]
    return sample.record(hpcdiag, find_mpi(name) if name else None)


def add_samples(hpcdiag: Hpcdiag, corpus: Path) -> None:
    for rule, sources in itertools.groupby(sorted(SAMPLES.glob("*/*")), lambda it: it.parent.name):
        if not (corpus / rule).exists():
            with contextlib.suppress(Unavailable):
                capture = record(Sample(next(sources)), hpcdiag).capture
                (corpus / rule).write_bytes(capture_seed(capture))


def main() -> None:
    corpus = Path(sys.argv[1]).resolve()
    with launch_environment(), tempfile.TemporaryDirectory(prefix="seeds-") as folder:
        hpcdiag = Hpcdiag(Path(folder))
        for target in sys.argv[2:]:
            write_seeds(target, hpcdiag, corpus / target)
            if target == "capture":
                add_samples(hpcdiag, corpus / target)


if __name__ == "__main__":
    main()
