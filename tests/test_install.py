"""Built and installed outside the checkout, it runs the same."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_runs_the_demo(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert sorted(path.name.partition("-")[0] for path in (tmp_path / "site").iterdir()) == [
        "tmuxguard",
        "tmuxguard",
    ]

    (tmp_path / "providers").mkdir()  # many projects have one of their own
    (tmp_path / "providers/__init__.py").write_text("raise SystemExit('the wrong providers')")
    program = "import tmuxguard.cli as cli; print(cli.__file__, flush=True); cli.main(['demo'])"
    python = ["env", f"PYTHONPATH={tmp_path / 'site'}", sys.executable, "-c", program]
    tour = subprocess.run(python, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert tour.startswith(str(tmp_path / "site")) and tour.count("unified_completion") == 4
