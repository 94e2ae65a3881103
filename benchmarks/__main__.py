"""Time the library, the command line and the app. docs/speed.md describes the method."""

import argparse
import importlib

from threadpoolctl import threadpool_limits

from benchmarks.timing import BenchmarkContext

SECTIONS = (
    "library",
    "files",
    "speakers",
    "cores",
    "kernels",
    "experiments",
    "commands",
    "pages",
    "live",
    "extensions",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", action="append", choices=SECTIONS, help="a section to run; repeatable")
parser.add_argument("--corpus", metavar="DIRECTORY", help="recorded speech, instead of the synthetic demo")
parser.add_argument("--talkers", metavar="DIRECTORY", help="speech for babble")
parser.add_argument(
    "--large", action="store_true", help="add an hour of audio, 1,000 speakers and both papers"
)
options = parser.parse_args()

context = BenchmarkContext(options.corpus, options.talkers, options.large)
sections = [importlib.import_module(f"benchmarks.{name}") for name in options.only or SECTIONS]
with threadpool_limits(1):  # as on the command line
    print(f"Baseline: {1 / context.baseline_real_time_factor:.0f} × real time, on {context.corpus.name}")
    for section in sections:
        section.main(context)
