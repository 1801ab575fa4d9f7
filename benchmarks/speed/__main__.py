"""Prints the speed table: python benchmarks/speed [SECTION ...]. Run it on an idle machine."""

import sys

import features
import service

import comparing

SECTIONS = {
    section.__name__: section
    for section in (
        *(comparing.peers, comparing.methods, comparing.growth, comparing.startup, comparing.large_files),
        *(service.batches, service.single_rows, service.stored_windows, service.many_monitors, service.paging),
        features.features,
    )
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"There is no section {unknown.pop()}. Choose from {', '.join(SECTIONS)}.")
print("| Work | Measured | Target | Met |\n|---|---|---|---|")
for name in sys.argv[1:] or SECTIONS:
    for work, measured, target, met in SECTIONS[name]():
        print(f"| {work} | {measured} | {target} | {'' if met is None else 'yes' if met else '**no**'} |", flush=True)
