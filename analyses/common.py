"""What the analyses share: repeating a study on every core, and printing a table."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pandas as pd


def arguments(description, studies):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--studies", type=int, default=studies, help="repeats of each scenario")
    parser.add_argument("--first-seed", type=int, default=0, help="seeds count up from here")
    return parser


def seeds_from(args):
    return range(args.first_seed, args.first_seed + args.studies)


def repeat(function, subject, seeds):
    """Stack the tables that `function(subject, seed)` returns."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The workers already fill the cores.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return pd.concat(
            pool.map(partial(function, subject), seeds, chunksize=5), ignore_index=True
        )


def in_new_process(function, *args):
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def peak_gb():
    import resource  # Not on Windows, where the other analyses still run.

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e6)


def with_error(share, studies):
    """A share of studies, with its Monte Carlo standard error in points."""
    return f"{share:.1%} ({100 * (share * (1 - share) / studies) ** 0.5:.1f})"


def print_shares(outcomes, targets):
    """Print each world's shares of studies. Returns 1 if one is outside its range in `targets`."""
    rows, failures = [], 0
    for name, found in outcomes.items():
        for figure, (least, most) in targets[name].items():
            missed = not least <= found[figure].mean() <= most
            values = found[figure].astype(float)
            share = f"{values.mean():.1%} ({100 * values.sem():.1f})"
            rows.append((name, figure, share + (" MISSED" if missed else "")))
            failures += missed
    print_markdown(pd.DataFrame(rows, columns=["World", "Figure", "Studies (standard error)"]))
    return int(failures > 0)


def print_markdown(table):
    for cells in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
