"""Time batches of the composite gradient beside the paper's method, on one GPU and in one run."""

from functools import partial

import paper_method

from lensval.bench.device import require_gpu
from lensval.bench.likelihoods import deflection_error, likelihood
from lensval.bench.timing import interleaved, seconds, typical
from lensval.numerics.process import cache_compilations

OUR_BATCHES, PAPER_BATCHES, ROUNDS = (1, 16, 256), (1, 16), 10


def main():
    require_gpu()
    cache_compilations()
    rows, our_error = {}, deflection_error("composite")
    for batch in OUR_BATCHES:
        workload = likelihood(batch=batch)
        workload.checked_error()
        rows["lensval", batch] = workload.run, our_error
    for batch in PAPER_BATCHES:
        rows["the paper's method", batch] = paper_method.build(batch)
    times = interleaved({key: partial(seconds, call) for key, (call, _) in rows.items()}, ROUNDS)
    print("| Code | Batch | ms | Gradients a second | Error |\n|---|---|---|---|---|")
    for (code, batch), (_, error) in rows.items():
        took = typical(times[code, batch])
        print(f"| {code} | {batch} | {1e3 * took:.3g} | {batch / took:,.0f} | {error:.0e} |")


if __name__ == "__main__":
    main()
