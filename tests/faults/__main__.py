"""Runs many rounds of racing runners under faults, and prints what broke."""

import argparse
import sys
import traceback

from .harness import KINDS, Harness

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"default: {' '.join(KINDS)}")
    parser.add_argument("--rounds", type=int, default=200, help="for each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    args, broken = parser.parse_args(), 0
    for kind in args.kinds or KINDS:
        with Harness(kind) as harness:
            for seed in range(args.seed, args.seed + args.rounds):
                try:
                    harness.play(seed)
                except AssertionError as error:
                    broken += 1
                    print(kind, *traceback.format_exception_only(error), flush=True)
            print(f"{kind}: {args.rounds} rounds, with {dict(harness.features)}: {dict(harness.tally)}", flush=True)
    print(f"{broken} round(s) broke a promise")
    sys.exit(bool(broken))
