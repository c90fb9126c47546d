import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions


def test_the_wheel_works_beside_a_users_own_data_strategies_and_backtest(root, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"leaderlab"}
        assert "leaderlab/report/document.typ" in wheel.namelist()
        wheel.extractall(tmp_path / "site")
    work = tmp_path / "work"
    (work / "data").mkdir(parents=True)
    for name in ("strategies.py", "backtest.py", "data/__init__.py"):
        (work / name).write_text("raise SystemExit('imported by mistake')")
    script = "import leaderlab.cli as c; assert '/site/' in c.__file__; c.main(['run', '--no-report', '--json'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run([sys.executable, "-c", script], cwd=work, env=environment, capture_output=True, check=True)
    assert json.loads(done.stdout)["steps"] == 2520
    assert b"Compiling" in done.stderr


def test_the_dependencies_are_what_the_package_imports(root):
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {re.match(r"[\w-]+", each)[0] for each in requirements}
    source = "".join(file.read_text(encoding="utf-8") for file in (root / "backtest").rglob("*.py"))
    modules = set(re.findall(r"^ *(?:import|from(?= \S+ import )) (\w+)(?=[ .\n])", source, re.MULTILINE))
    modules = modules - sys.stdlib_module_names - {"leaderlab"} | set(re.findall(r'import_cached\("(\w+)"', source))
    homes = packages_distributions()
    # vectorbt loads its Rust engine itself.
    assert {homes[module][0].replace("_", "-") for module in modules} == declared - {"vectorbt-rust"}
