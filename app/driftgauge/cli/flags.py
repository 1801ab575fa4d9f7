"""Options as command-line flags, under the names that they have everywhere else."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection

from pydantic import BaseModel

from driftgauge.options import M, from_text, validated
from driftgauge.tables import ReadOptions


def add_option_flags(parser: ArgumentParser, model: type[BaseModel], without: Collection[str] = ()) -> None:
    comparing = parser.add_argument_group(
        "comparison options", "Lists are comma-separated or JSON, and objects are JSON."
    )
    reading = parser.add_argument_group("file options", "What is left out is worked out from each file.")
    for name, field in model.model_fields.items():
        if name not in without:
            group = reading if name in ReadOptions.model_fields else comparing
            default = f" Default: {field.default}." if field.default else ""
            spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
            described = f"{field.description}{default}".replace("%", "%%")
            group.add_argument(next(iter(spellings)), dest=name, default=SUPPRESS, help=described)
            for spelling in list(spellings)[1:]:
                group.add_argument(spelling, dest=name, default=SUPPRESS, help=SUPPRESS)


def options_from_flags(arguments: Namespace, model: type[M]) -> M:
    given = {name: text for name, text in vars(arguments).items() if name in model.model_fields}
    return validated(model, {name: from_text(model, name, text) for name, text in given.items()})
