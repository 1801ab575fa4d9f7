"""A wheel is complete: it serves from another folder, with its own migrations."""

import subprocess
import sys
import zipfile
from pathlib import Path

from support.processes import serving

ROOT = Path(__file__).parents[1]


def test_the_wheel_serves_by_itself(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name.partition("/")[0].partition("-")[0] for name in archive.namelist()} == {"driftgauge"}
        archive.extractall(tmp_path / "site")
    script = (
        "import sys; sys.path.insert(0, 'site'); import driftgauge.cli as cli; "
        f"assert cli.__file__.startswith({str(tmp_path)!r}); cli.main()"
    )
    with serving(tmp_path, program=(sys.executable, "-c", script)) as server:
        assert server.client.put("/v1/monitors/m/reference", json=[1.5, 2.5]).json()["version"] == 1
