"""Gradient checkers, each given the same right and wrong gradients: false alarms, misses and calls of the function."""

import timing  # isort: skip

import argparse
import statistics
import warnings
from collections import Counter

import numpy as np
from gradient_cases import BEYOND_FLOAT64, awkward, kinks, ordinary, planted

import rnncount as rc

AT_KINKS_OR_IN_FLOAT32 = {"computed in float32", *(case.name for case in kinks(np.random.default_rng(0)))}


def ours(f, x, g):
    check = rc.gradcheck(lambda p: f(p["x"]), {"x": x}, {"x": g}).parameters["x"]
    if check.failed:
        return "wrong"
    return "right" if check.ok else "cannot tell"


def with_scipy(f, x, g):
    """`check_grad` gives only a distance, so it is held to PyTorch's tolerances."""
    from scipy.optimize import check_grad

    distance = check_grad(lambda flat: f(flat.reshape(x.shape)), lambda _: g.ravel(), x.ravel())
    return "right" if distance <= 1e-5 + 1e-3 * np.linalg.norm(g) else "wrong"


def with_torch(f, x, g):
    import torch

    class Claimed(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return torch.tensor(float(f(x.detach().numpy())), dtype=torch.float64)

        @staticmethod
        def backward(context, upstream):
            return upstream * torch.tensor(g)

    passed = torch.autograd.gradcheck(Claimed.apply, torch.tensor(x, requires_grad=True), raise_exception=False)
    return "right" if passed else "wrong"


def with_jax(f, x, g):
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)

    def value(x):
        return jax.numpy.asarray(float(f(np.asarray(x))))

    claimed = jax.custom_vjp(value)
    claimed.defvjp(lambda x: (value(x), None), lambda _, upstream: (upstream * g,))
    try:
        check_grads(claimed, (x,), order=1, modes=["rev"])
    except AssertionError:
        return "wrong"
    return "right"


def verdict(checker, case, gradient):
    """The checker's verdict, and how often it called the function. A step out of the domain may crash it."""
    calls = 0

    def counted(x):
        nonlocal calls
        calls += 1
        return case.f(x)

    try:
        return checker(counted, case.x, gradient), calls
    except ValueError:
        return "cannot tell", calls


def row(name, checker, cases, details):
    on_right = Counter()
    on_wrong = Counter()
    calls = []
    warned_of = beyond = 0
    for case in cases:
        found, n_calls = verdict(checker, case, case.gradient)
        on_right[found] += 1
        calls.append(n_calls)
        warned_of += found == "wrong" and case.name in AT_KINKS_OR_IN_FLOAT32
        if details and found != "right":
            print(f"  {case.name}, right: {found}")
        for error, gradient in planted(case).items():
            found, _ = verdict(checker, case, gradient)
            on_wrong[found] += 1
            beyond += found == "right" and case.name in BEYOND_FLOAT64
            if details and found != "wrong":
                print(f"  {case.name}, {error}: {found}")
    no_verdict = f"{on_right['cannot tell']} and {on_wrong['cannot tell']}"
    cost = f"{statistics.median(calls):.0f}, {statistics.mean(calls):.0f}"
    return f"| {name} | {on_right['wrong']} ({warned_of}) | {on_wrong['right']} ({beyond}) | {no_verdict} | {cost} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the points at which to check")
    parser.add_argument("--ours-only", action="store_true", help="and list each verdict of ours that is not the truth")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    checkers = {"rnncount": ours}
    if not args.ours_only:
        peers = {"SciPy": ("scipy", with_scipy), "PyTorch": ("torch", with_torch), "JAX": ("jax", with_jax)}
        checkers |= {name: checker for name, (module, checker) in peers.items() if timing.installed(module)}

    for kind in (ordinary, awkward):
        cases = [case for seed in args.seeds for case in kind(seed)]
        print(
            f"\n{kind.__name__}: {len(cases)} right gradients, {sum(len(planted(case)) for case in cases)} wrong ones"
        )
        errors = "false alarms (at kinks or in float32) | misses (on the functions beyond float64)"
        print(f"| checker | {errors} | no verdict: right and wrong | calls on a right one: median, mean |")
        for name, checker in checkers.items():
            print(row(name, checker, cases, args.ours_only), flush=True)
