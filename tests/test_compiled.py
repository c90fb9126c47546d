import subprocess
import sys

CALLER = """
from callee import value
from leaderlab.compiled import kernel, on_first_compilation

@kernel
def doubled():
    return 2 * value()

on_first_compilation(lambda: print("compiling"))
print(doubled())
"""


def test_the_cache_is_used_and_follows_an_edit_in_another_file(tmp_path):
    def run_with(value):
        callee = f"from leaderlab.compiled import kernel\n@kernel\ndef value():\n    return {value}\n"
        (tmp_path / "callee.py").write_text(callee)
        done = subprocess.run([sys.executable, "-B", "caller.py"], cwd=tmp_path, capture_output=True, check=True)
        return done.stdout.decode().split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert [run_with(1), run_with(1), run_with(2)] == [["compiling", "2"], ["2"], ["compiling", "4"]]
