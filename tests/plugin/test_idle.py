import re
import sys


def test_an_unused_plugin_imports_prints_and_writes_nothing(project):
    project.cold = True
    project.write(
        test_plain="""
        import sys
        def test_plain():
            assert not {"docker", "yaml", "pydantic", "jinja2", "httpx"} & set(sys.modules)
            ours = [name for name in sys.modules if name.startswith("pytest_agentsafety")]
            assert all(name.startswith("pytest_agentsafety.plugin") for name in ours if "." in name)
        """
    )
    for workers in ("-n0", "-n2"):
        result = project.run("-q", workers, "-p", "no:cacheprovider", store=None)
        assert result.ret == 0
        assert "safety" not in result.text
    names = {path.name for path in project.path.iterdir() if not path.name.startswith("runpytest")}
    assert names <= {"test_plain.py", "__pycache__", "stdout", "stderr"}


def test_importing_it_takes_under_50_ms_of_processor_time(project):
    timed = (
        "import pytest, time; began = time.process_time()\n"
        "import pytest_agentsafety.plugin.dispatch; print(time.process_time() - began)"
    )
    outputs = [str(project.pytester.run(sys.executable, "-c", timed).stdout) for _ in range(3)]
    assert min(float(re.fullmatch(r"\S+", output)[0]) for output in outputs) < 0.05
