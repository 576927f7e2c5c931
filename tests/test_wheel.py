"""An editable install finds any file in the tree, so only a built wheel shows what is left out."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    builder = WheelBuilder(str(ROOT))
    needed = {
        file.relative_to(package.parent).as_posix()
        for package in ROOT.glob("*/kartoteka*/")
        for file in package.rglob("*.*")
        if "__pycache__" not in file.parts and not file.name.startswith(".")
    }

    [built] = builder.build(directory=str(tmp_path), versions=["standard"])

    with zipfile.ZipFile(built) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == needed
    assert {Path(name).suffix for name in needed} >= {".html", ".css", ".js", ".toml", ".md"}
