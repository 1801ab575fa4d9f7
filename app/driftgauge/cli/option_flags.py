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
            described = f"{field.description}{default}".replace("%", "%%")
            group.add_argument(f"--{name.replace('_', '-')}", default=SUPPRESS, help=described)
            if "_" in name:
                group.add_argument(f"--{name}", default=SUPPRESS, help=SUPPRESS)


def options_from_flags(arguments: Namespace, model: type[M]) -> M:
    given = {name: text for name, text in vars(arguments).items() if name in model.model_fields}
    return validated(model, {name: from_text(model, name, text) for name, text in given.items()})
