"""Fails if the default verdict has got worse: a short, seeded run of accuracy.py, for CI."""

import sys

from accuracy import measure, print_rates

ROUNDS = 3
# The suite, whether its cases are clean, and the most that may be judged wrongly. Each bound is the rate in
# docs/verdicts.md plus two standard errors of a run this short: room for sampling noise, and for nothing else.
BOUNDS = [("pairs", True, 0.003), ("pairs", False, 0.013), ("streams", True, 0.016), ("streams", False, 0.17)]

if __name__ == "__main__":
    results = measure(ROUNDS)
    print_rates(results, "table")
    print_rates(results, "change")
    failures = []
    for suite, clean, bound in BOUNDS:
        wrong = results.filter(suite=suite, clean=clean)["wrong"]
        if (rate := wrong.sum() / len(wrong)) > bound:
            errors = "false alarms" if clean else "misses"
            failures.append(f"Too many {errors} in {suite}: {rate:.2%} of {len(wrong):,}. The bound is {bound:.1%}.")
    if failures:
        sys.exit("\n".join(failures))
    print("\nAll error rates are within their bounds.")
