"""The recipe `data`, unchanged, on two small public data sets.

    python benchmarks/real_data.py vowels-train.csv vowels-test.csv sunspots.csv

The Japanese Vowels (Kudo, Toyama and Shimbo, 1999) have a row for each step: utterance, speaker, 12 coefficients. The
yearly sunspot numbers (NOAA) have a row for each year. With --development no test trial is read, so that settings
can be compared, as in `--development n_neurons=64`: the vowels are cross-validated, and the sunspots end in 1920.
"""

import argparse
import time

import numpy as np

import rnncount as rc

YEARS = [(1879, 1920, 2008)]  # the last of training, of validation and of the test
DEVELOPMENT_YEARS = [(1800, 1830, 1880), (1840, 1879, 1920)]
FOLDS = 3


def utterances(path):
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    trials = np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1)
    return [(trial[:, 2:], int(trial[0, 1]) - 1) for trial in trials]


def classification(pairs):
    return rc.Task.from_trials(*zip(*pairs), last=True)


def vowel_splits(args):
    train = utterances(args.vowels_train)
    if args.development is None:
        yield classification(train), None, classification(utterances(args.vowels_test))
        return
    for fold in range(FOLDS):
        rest = [pair for k, pair in enumerate(train) if k % FOLDS != fold]
        yield classification(rest), None, classification(train[fold::FOLDS])


def sunspot_splits(args):
    years, spots = np.loadtxt(args.sunspots, delimiter=",", skiprows=1).T

    def forecasts(after, until):
        """One year ahead. The network runs from the first year, and only those `after` count."""
        known = spots[years <= until]
        return rc.Task.from_stream(known[:-1], known[1:], n_trials=1, mask=years[1 : len(known)] > after)

    for ends in YEARS if args.development is None else DEVELOPMENT_YEARS:
        yield tuple(forecasts(after, until) for after, until in zip((0, *ends), ends))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("vowels_train", "vowels_test", "sunspots"):
        parser.add_argument(name)
    parser.add_argument("--development", nargs="*", metavar="NAME=VALUE")
    args = parser.parse_args()
    settings = rc.recipe("data", **dict(change.split("=") for change in args.development or ()))

    print("| data | score | seeds 0-4 | baseline | seconds a run |\n|---|---|---|---|---|")
    for name, splits, figure in (("vowels", vowel_splits, "accuracy"), ("sunspots", sunspot_splits, "rmse")):
        for train, validation, test in splits(args):
            began = time.process_time()
            results = [rc.train(settings.replace(seed=seed), train, validation=validation) for seed in range(5)]
            seconds = (time.process_time() - began) / len(results)
            scores = [rc.evaluate(result.network, test) for result in results]
            shown = "{:.1%}" if figure == "accuracy" else "{:.1f}"
            cells = ", ".join(shown.format(getattr(score, figure)) for score in scores)
            baseline = f"{shown.format(getattr(scores[0].baseline, figure))}, {scores[0].baseline.name}"
            print(f"| {name} | {figure} | {cells} | {baseline} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
