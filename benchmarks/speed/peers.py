"""The other tools, each installed into an environment of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from measuring import Result, shown

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv") or str(ROOT / ".tools/bin/uv")
PEERS = {
    "Evidently": ["evidently==0.7.23", "pandas<3"],
    "NannyML": ["nannyml==0.13.1", "statsmodels"],
    "whylogs": ["whylogs[viz]==1.6.4", "numpy<2", "pyarrow<18", "pandas<3"],
    "Frouros": ["frouros==0.9.0", "pandas"],
}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1", "WHYLOGS_NO_ANALYTICS": "True"}


def installed(name: str) -> Path:
    """The Python of the peer's environment."""
    folder = ROOT / ".tools/peers" / name.lower()
    python = folder / "bin/python"
    subprocess.run([UV, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([UV, "pip", "install", "--quiet", "--no-config", "--python", python, *PEERS[name]], check=True)
    return python


def beside(work: str, peer: str, ours: float, theirs: float, target: float | None) -> Result:
    """`target` is how many times as fast as the peer the work should be."""
    return Result(
        f"{work}, beside {peer}",
        f"{shown(ours)} against {shown(theirs)}: {theirs / ours:.3g} times as fast",
        f"{target} times" if target else "",
        theirs / ours >= target if target else None,
    )


def peer_seconds(name: str, rows: int) -> float:
    return seconds_in(name, "peer.py", name.lower(), rows)


def seconds_in(name: str, script: str, *arguments: object, timeout: float | None = None) -> float:
    """What a script prints last, run in the peer's environment."""
    command = [installed(name), Path(__file__).with_name(script), *map(str, arguments)]
    return float(subprocess.check_output(command, env=os.environ | NO_TELEMETRY, timeout=timeout).split()[-1])
