import subprocess
import sys

SCRIPT = """
import logging, os, pathlib
from exo_lib.parallel import run_tasks

print("top")
logging.basicConfig()

def work(name):
    if name == "dies once" and not pathlib.Path("died").exists():
        pathlib.Path("died").touch()
        os._exit(1)
    if name == "raises":
        raise ValueError("as asked")
    return " ".join(os.path.basename(os.environ[name]) for name in SET)

SET = "OMP_NUM_THREADS", "JAX_PLATFORMS", "JAX_COMPILATION_CACHE_DIR"
for name in SET:
    os.environ.pop(name, None)
os.environ["XDG_CACHE_HOME"] = os.getcwd()
names = ["works", "raises", "dies once"]
print(sorted(run_tasks(work, {name: (name,) for name in names}, workers=1)))
assert not {*SET, "DASK_SCHEDULER_ADDRESS"} & set(os.environ)
"""


def test_a_script_with_no_main_guard_outlives_errors_and_a_dead_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    works = "1 cpu jax"
    outcomes = [("dies once", works), ("raises", ValueError("as asked")), ("works", works)]
    assert (done.returncode, done.stdout) == (0, f"top\n{outcomes}\n"), done.stderr
    assert "INFO" not in done.stderr
