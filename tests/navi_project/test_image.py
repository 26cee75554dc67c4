import tomllib

from tests.stack import ROOT


def test_the_image_is_built_from_the_package_and_nothing_else():
    """Only the file at the root counts: Docker without BuildKit reads no other."""
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    everything, *exceptions = (line for line in lines if not line.startswith("#"))
    admitted = {line.removeprefix("!") for line in exceptions if line.startswith("!")}
    build = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wheel = build["targets"]["wheel"]
    packaged = [*wheel["packages"], *wheel["force-include"]]
    assert everything == "*"
    assert admitted == {*packaged, "README.md", "pyproject.toml", "requirements.txt"}
