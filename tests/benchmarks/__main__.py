"""Runs the benchmarks, each contender in turn, and prints medians and ratios."""

import argparse
import compileall
import sysconfig
from pathlib import Path

from . import large, peers
from .bench import Bench

SCENARIOS = (
    peers.startup,
    peers.fresh,
    peers.scale,
    peers.latency,
    peers.crowd,
    large.dumps,
    large.stalls,
    large.commands,
)


def main():
    scenarios = {scenario.__name__: scenario for scenario in SCENARIOS}
    listing = "\n".join(f"  {name:<10}{scenario.__doc__}" for name, scenario in scenarios.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all of them")
    parser.add_argument("--repeat", type=int, default=3)
    for option in ("kinds", "sizes", "tools"):
        parser.add_argument(f"--{option}", type=lambda text: text.split(","), help="only these, separated by commas")
    args = parser.parse_args()
    if unknown := set(args.scenarios) - set(scenarios):
        parser.error(f"unknown scenario: {', '.join(unknown)}")

    def only(kind=None, size=None, tool=None):
        asked = ((kind, args.kinds), (size, args.sizes), (tool, args.tools))
        return all(value is None or wanted is None or str(value) in wanted for value, wanted in asked)

    root = Path(__file__).parents[2]
    for folder in (sysconfig.get_path("purelib"), root / "core", root / "django_ext", root / "flask_ext"):
        compileall.compile_dir(folder, quiet=2)
    with Bench(args.repeat) as bench:
        for name in args.scenarios or scenarios:
            scenarios[name](bench, only)


main()
