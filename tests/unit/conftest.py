"""Runs each cmocka program as one test."""

import pytest

from harness import BUILD, REPOSITORY


def pytest_collect_file(parent, file_path):
    if file_path.match("test_*.c"):
        return CmockaSource.from_parent(parent, path=file_path)


class CmockaSource(pytest.Module):
    def _getobj(self):
        return self

    def collect(self):
        program = BUILD / "tests" / self.path.stem

        def run_program(processes):
            result = processes.run([program], cwd=REPOSITORY, check=False, timeout=300)
            if result.returncode != 0:
                pytest.fail(result.stdout + result.stderr, pytrace=False)
            if "[  SKIPPED ]" in result.stderr:
                pytest.skip(result.stderr)

        yield pytest.Function.from_parent(self, name=program.name, callobj=run_program)
