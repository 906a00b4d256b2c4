"""Ordinary kriging of 600 stations onto a 1 km national grid, with variances, beside PyKrige's back ends."""

import argparse
import resource
import time

import numpy as np
from pykrige import OrdinaryKriging

from forecasters.spatial.kriging import Kriging, chords
from forecasters.spatial.variogram import Variogram

VARIOGRAM = Variogram(nugget=10.0, sill=90.0, range_km=150.0)
# Mainland Korea and Jeju, in km.
WIDTH, HEIGHT = 400, 620
# PyKrige's vectorised back end needs several gigabytes for the whole grid, and is no slower in pieces.
PIECE = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", type=int, default=600)
    parser.add_argument("--resolution", type=float, default=1.0, help="km")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    sites = random.uniform(0, [WIDTH, HEIGHT], (options.stations, 2))
    values = 30 + np.linalg.cholesky(VARIOGRAM.among(chords(sites, sites))) @ random.normal(size=len(sites))
    axes = np.arange(0.5, WIDTH, options.resolution), np.arange(0.5, HEIGHT, options.resolution)
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)

    started = time.process_time()
    ours = np.array(Kriging(VARIOGRAM, sites).predict(values[None], points))
    seconds = time.process_time() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(points):,} cells: {seconds:.2f} CPU s, process peak {megabytes:.0f} MB (target under 1,000)")

    parameters = {"psill": VARIOGRAM.sill, "range": VARIOGRAM.range_km, "nugget": VARIOGRAM.nugget}
    peer, timings = OrdinaryKriging(*sites.T, values, "exponential", parameters), []
    for backend in ("vectorized", "C", "loop"):
        pieces = np.array_split(points, len(points) // PIECE + 1 if backend == "vectorized" else 1)
        started = time.process_time()
        theirs = np.hstack([peer.execute("points", *piece.T, backend=backend) for piece in pieces])
        timings.append(time.process_time() - started)
        estimates, variances = np.abs(ours - theirs).max(axis=1)
        print(
            f"PyKrige {backend}: {timings[-1]:.2f} CPU s; estimates differ by {estimates:.1e} (target 1e-6), "
            f"variances by {variances:.1e} (target 1e-3)"
        )
    print(f"{min(timings) / seconds:.1f} times as fast as its fastest back end (target 5)")


if __name__ == "__main__":
    main()
