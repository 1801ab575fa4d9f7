"""The YAML file of monitors and channels that `apply` reads. No error quotes a channel's values."""

import os
import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict

from driftgauge.channels import service_of, webhook
from driftgauge.errors import InputError
from driftgauge.monitoring.monitor_options import NAME_PATTERN, MonitorOptions
from driftgauge.monitoring.notify.channel_setup import ChannelOptions
from driftgauge.options import M, validated
from driftgauge.wording import quoted


class _Sections(BaseModel):
    model_config = ConfigDict(extra="forbid")

    channels: dict[str, dict[str, Any] | None] | None = None
    monitors: dict[str, dict[str, Any] | None] | None = None


class Manifest(BaseModel):
    """A section is None if the file leaves it out."""

    channels: dict[str, ChannelOptions] | None
    monitors: dict[str, MonitorOptions] | None


class _Loader(yaml.SafeLoader):
    """Keys are names, even `no` and `2024`, and none may be repeated."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise InputError(f"Line {key.start_mark.line + 1} repeats the key {quoted(key.value)}. Remove one.")
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return node


# YAML 1.1 reads 1e-3 as text.
_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+$"), "0123456789")


def read_manifest(path: Path) -> Manifest:
    try:
        document = yaml.load(path.read_bytes(), _Loader)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"The file {quoted(str(path), 200)} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"The file is not valid YAML{where}. Check its indentation and quotes.") from None
    if not isinstance(document, dict):
        raise InputError("The file must hold `monitors:`, `channels:` or both, each with options by name.")
    sections = validated(_Sections, document)
    return Manifest(
        channels=_section("channel", ChannelOptions, sections.channels),
        monitors=_section("monitor", MonitorOptions, sections.monitors),
    )


def _section(kind: str, model: type[M], entries: dict[str, dict[str, Any] | None] | None) -> dict[str, M] | None:
    parsed = {}
    for name, options in (entries or {}).items():
        try:
            if not re.fullmatch(NAME_PATTERN, name):
                raise InputError("A name is up to 100 letters, digits, _ . and -. Rename it.")
            parsed[name] = validated(model, _checked_channel(options or {}) if kind == "channel" else options or {})
        except InputError as error:
            raise InputError(f"In the {kind} {quoted(name)}: {error}") from None
    return None if entries is None else parsed


def _checked_channel(options: dict[str, Any]) -> ChannelOptions:
    filled = {
        name: re.sub(r"\$\{([^}]*)\}", _variable, value) if isinstance(value, str) else value
        for name, value in options.items()
    }
    channel = validated(ChannelOptions, filled)
    service_of(channel.type, channel.url.get_secret_value().strip())
    if channel.secret:
        webhook.signing_key(channel.secret.get_secret_value())
    return channel


def _variable(found: re.Match[str]) -> str:
    if not re.fullmatch(r"\w+", found[1]):
        raise InputError("Only ${NAME} is replaced, with no default or other syntax. Correct it.")
    if not os.environ.get(found[1]):
        raise InputError(f"The environment variable {found[1]} is not set. Export it.")
    return os.environ[found[1]]
