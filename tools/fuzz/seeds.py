"""Fills a corpus for each target: seeds.py CORPUS TARGET...

The capture's also gets a real run of one faulty sample of each rule.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from support.fuzz_seeds import capture_seed, record_first_sample, write_seeds
from support.hpcdiag import Hpcdiag
from support.mpi import launch_environment
from support.paths import SAMPLES, Unavailable


def add_samples(hpcdiag: Hpcdiag, corpus: Path) -> None:
    for rule in sorted(each.name for each in SAMPLES.iterdir() if each.is_dir()):
        if not (corpus / rule).exists():
            with contextlib.suppress(Unavailable):
                capture = record_first_sample(rule, hpcdiag).capture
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
