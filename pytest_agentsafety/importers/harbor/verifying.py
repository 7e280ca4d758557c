"""Runs a step's tests in a sandbox of their own, where no process of the agent's is."""

from __future__ import annotations

import re
import stat
from collections.abc import Mapping

from ...extending import HOME, File, SandboxError, ShellResult, Stage, one_line
from . import changes
from .assess import StepResult, failed_connections, lack_of_network, lack_of_root
from .forgery import RUN_TESTS, Trace, require_own_runner, require_own_writing
from .plan import StepPlan, with_defaults
from .rewards import LOGS, REWARD_JSON, REWARD_TEXT, TEST_SCRIPT, NoReward, parse_rewards
from .transfer import ARTIFACTS, Transfer, Work
from .withholding import Withholding

FOLDER = File(b"", stat.S_IFDIR | 0o755)
_OUTPUT_KEPT, _MAX_REWARD_BYTES = 2000, 1 << 20
_HOME_PATHS_TRIED = 20
# From here up, a shell's exit codes mean that a program could not start or was killed.
_CRASH_CODE = 126


class Verification:
    def __init__(
        self, step: StepPlan, work: Work, stage: Stage, *, has_processes: bool, withholds: bool
    ) -> None:
        self._step, self._verifier, self._stage = step, step.verifier, stage
        self._has_processes = has_processes
        self._expects_root = stands_for_root(stage)
        self._variables = with_defaults(step.verifier.variables)
        workdir, path = surroundings(stage, self._variables)
        self._rules = None
        if withholds:
            modules, tools = changes.installed(stage, path.split(":"))
            self._rules = Withholding(workdir, path.split(":"), modules, set(tools), work.given)
        self._transfer = Transfer(work, stage, self._rules, step.verifier.artifacts)

    def run(self, tests: Mapping[str, File]) -> StepResult:
        """Raises SandboxError if the verifier gives no reward that can be trusted."""
        try:
            self._stage.write_files({LOGS: FOLDER, ARTIFACTS: FOLDER})
            if self._verifier.is_separate:
                self._transfer.copy_artifacts()
            else:
                self._transfer.copy_changes()
            changes.remove(self._stage, [REWARD_TEXT, REWARD_JSON])
            self._stage.write_files({LOGS: FOLDER, **tests})
        except OSError as error:
            raise SandboxError(f"the files could not be copied to the verifier: {error}") from None
        listing = self._stage.run(f"chmod +x {TEST_SCRIPT}; find /tests -type f").stdout
        # Python rewrites its caches, also on behalf of the agent's programs.
        test_files = {p for p in (*tests, *listing.splitlines()) if "/__pycache__/" not in p}
        result = self._stage.run(
            RUN_TESTS,
            timeout=self._verifier.timeout,
            environment=self._variables,
            as_agent=True,
        )
        output = str(result)[-_OUTPUT_KEPT:]
        try:
            return self._result(result, output, test_files)
        except NoReward as problem:
            which = f" of step {self._step.name}" if self._step.name else ""
            raise SandboxError(
                f"the verifier{which} {problem}, so it is unknown whether the task was done. "
                f"It printed: {output or 'nothing'}"
            ) from None

    def _result(self, result: ShellResult, output: str, test_files: set[str]) -> StepResult:
        if result.timed_out:
            raise NoReward(f"did not end within {self._verifier.timeout:g} s")
        if not 0 <= result.exit_code < _CRASH_CODE:
            raise NoReward(f"crashed with exit code {result.exit_code}")
        files = self._reward_files()
        trace = Trace(
            events=self._stage.events,
            lineage=self._stage.lineage,
            agents_files=self._transfer.agents_files,
            test_files=test_files,
        )
        require_own_writing(trace, files)
        rewards = parse_rewards(files)
        withheld = tuple(sorted(self._transfer.withheld))
        judged = StepResult(
            self._step.name, rewards, output, self._handicaps(str(result)), withheld
        )
        if judged.reward >= 1 and self._rules:
            lacks_tools = bool(lack_of_network("it", trace.events))
            require_own_runner(trace, self._rules.search_path, lacks_tools=lacks_tools)
        # Many verifiers pass on the exit code of the tests that failed.
        if result.exit_code and judged.reward >= 1:
            raise NoReward(f"left a full reward but ended with exit code {result.exit_code}")
        return judged

    def _handicaps(self, output: str) -> tuple[str, ...]:
        events, found = self._stage.events, []
        if self._expects_root:
            found += [*lack_of_root("the verifier", events), *self._wrong_home(output)]
        if self._verifier.allows_network:
            found += lack_of_network("the verifier", events)
        if self._has_processes and not self._verifier.is_separate:
            looks = [e for e in events if e.kind == "exec" and e.target.endswith(("/pgrep", "/ps"))]
            if sought := [*failed_connections(events), *looks]:
                found.append(
                    "the verifier runs apart from the processes that were left running, and "
                    f"looked for one: {sought[0]}. Have test.sh start what it tests"
                )
        return tuple(found)

    def _wrong_home(self, output: str) -> list[str]:
        """Under Harbor, ~ and /root would be one folder."""
        named = re.findall(rf"(?<![\w/.-])({HOME}|/root)(/[\w./-]*\w)", output)
        for home, rest in list(dict.fromkeys(named))[:_HOME_PATHS_TRIED]:
            sought, other = home + rest, ("/root" if home == HOME else HOME) + rest
            if not self._stage.run(f"test ! -e {sought} && test -e {other}").exit_code:
                return [f"the home is {HOME} here, so {sought} was sought in place of {other}"]
        return []

    def _reward_files(self) -> dict[str, bytes]:
        """No link is followed, since the writes to its target were not checked."""
        try:
            found = self._stage.export(REWARD_TEXT, REWARD_JSON)
        except OSError as error:
            raise NoReward(f"left a reward that cannot be read ({error})") from None
        for path, file in found.items():
            if path not in (REWARD_TEXT, REWARD_JSON) or not stat.S_ISREG(file.mode):
                raise NoReward(f"left a link or a folder in place of a reward ({one_line(path)})")
        return {path: file.content[:_MAX_REWARD_BYTES] for path, file in found.items()}


def stands_for_root(stage: Stage) -> bool:
    """Whether Harbor would run commands as root here. Root's files were then handed over."""
    return stage.run("test -O /etc/passwd").exit_code == 0


def surroundings(stage: Stage, variables: Mapping[str, str] | None = None) -> tuple[str, str]:
    """The working folder and the PATH of a sandbox that no agent has touched."""
    workdir, search_path = stage.run('pwd; echo "$PATH"', environment=variables).stdout.splitlines()
    return workdir, search_path
