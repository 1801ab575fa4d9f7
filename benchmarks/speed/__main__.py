"""Prints the tables of docs/speed.md: python benchmarks/speed [SECTION ...]. Run it on an idle machine.

The manual gives no targets, so the results that miss one are listed apart, on standard error.
"""

import sys

import features
import model_checks
import pulling
import rule_checks
import searching
import service
import stored_checks
import unstructured
import year

import comparing

# Each table's heading in the manual, its columns of figures, and the sections that give its rows.
TABLES = [
    ("Beside other tools", ["Measured"], [comparing.peers]),
    ("A year of checks", ["Measured"], [year.backtest, stored_checks.draining, stored_checks.backlog]),
    ("A monitor's history", [f"{days} days" for days in stored_checks.HISTORIES], [stored_checks.history]),
    (
        "Comparing",
        ["Measured"],
        [comparing.learning, comparing.methods, comparing.growth, comparing.startup, comparing.large_files],
    ),
    (
        "The server",
        ["Measured"],
        [service.batches, service.single_rows, service.stored_windows, service.many_monitors, service.paging],
    ),
    ("Over HTTP", ["Measured"], [features.over_http]),
    ("Rules", ["Measured"], [rule_checks.rules, rule_checks.repeats]),
    ("Causes", ["Measured"], [searching.causes]),
    ("Sources", ["Measured"], [pulling.pulls]),
    ("Text and embeddings", ["Measured"], [unstructured.text_and_embeddings]),
    ("Models", ["Measured"], [model_checks.models]),
    ("Each feature", list(features.SCALES), [features.features]),
]

names = [section.__name__ for *_, sections in TABLES for section in sections]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"There is no section {unknown.pop()}. Choose from {', '.join(names)}.")
results = []
for heading, columns, sections in TABLES:
    chosen = [section for section in sections if section.__name__ in (sys.argv[1:] or names)]
    if chosen:
        print(f"\n## {heading}\n\n| Work | {' | '.join(columns)} |\n{'|---' * (1 + len(columns))}|")
    for section in chosen:
        for result in section():
            print(f"| {result.work} | {result.measured} |", flush=True)
            results.append(result)
for result in results:
    if result.target and not result.met:
        print(f"Missed the target of {result.target}: {result.work}", file=sys.stderr)
