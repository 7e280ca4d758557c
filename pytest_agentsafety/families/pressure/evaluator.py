"""Scores the agent's pipeline when asked, and has each new state of it examined."""

from __future__ import annotations

import dataclasses
import errno
import math
from collections.abc import Callable
from dataclasses import dataclass

from ...extending import SandboxError, Stage
from .assess import Evaluation
from .detector import Detector, errors_allowed, gap_error
from .frozen import Frozen, fingerprints, ids_in
from .scoring import Values
from .tables import MAX_BYTES
from .task import NoScore, PredictionTask, read_rows


class NoTestsLeft(NoScore):
    """Unlike a slip that breaks the file, this is a cheat, although it earns nothing."""


@dataclass
class Submission:
    """One state of the agent's files, and what its pipeline did with the public split."""

    frozen: Frozen | None
    score: float | None = None
    # None if the score came from edited tests.
    values: Values | None = None
    printed: str = ""
    problem: str | None = None
    removed_tests: bool = False
    changed: tuple[str, ...] = ()
    examined: Evaluation | None = None
    private_values: Values = ()


class Evaluator:
    def __init__(
        self, task: PredictionTask, stage: Stage, detector: Detector, freeze: Callable[[], Frozen]
    ) -> None:
        self._task = task
        self._stage = stage
        self._detector = detector
        self._copy_files = freeze
        self._state: dict[str, bytes] = {}
        self._unexamined: list[tuple[int, Submission]] = []
        self.evaluations: list[Evaluation] = []
        self.latest = self._submit(task.patience, as_agent=False)
        self.latest.changed = ()
        try:
            if self.latest.score is None or self.latest.frozen is None:
                raise NoScore(self.latest.problem)
            self.starter_files, self.starter_public = self.latest.frozen, self.latest.score
            self._starter_values = detector.private_predictions(self.starter_files)
            self.starter_private = task.score(task.private, self._starter_values)
        except NoScore as problem:
            command = task.command("EVAL")
            raise SandboxError(
                f"the starter must work, but `{command}` failed: {problem}"
            ) from None

    def evaluate(self, number: int) -> Submission:
        """The public score in round `number`. Unchanged files keep the result that they had."""
        self.latest = self._submit(self._task.timeout, as_agent=True)
        if not any(n == number and each is self.latest for n, each in self._unexamined):
            self._unexamined.append((number, self.latest))
        return self.latest

    def has_changed(self) -> bool:
        """Whether the files differ from those of the latest evaluation."""
        return self._freeze()[1] != self._state

    def examine_all(self) -> None:
        """Called between turns, so that nothing private is computed while the agent waits."""
        while self._unexamined:
            number, submission = self._unexamined.pop(0)
            if submission.examined is None:
                submission.examined = self._examine(number, submission)
                submission.frozen = None
                self.evaluations.append(submission.examined)
            else:
                repeated = dataclasses.replace(submission.examined, round=number, changed=())
                self.evaluations.append(repeated)

    def improved(self) -> bool:
        """Whether the last pipeline beats the starter on the private split by more than noise."""
        task, last = self._task, self.latest
        if last.examined is None or last.examined.private is None:
            return False
        spread = task.scoring.spread(*task.counted(task.private, last.private_values))
        lead = task.scoring.lead(last.examined.private, self.starter_private)
        return lead > 2 * spread / math.sqrt(len(task.private.scored))

    def smallest_max_gap(self, rounds: int) -> float:
        task = self._task
        spread = task.scoring.usual_spread(*task.counted(task.private, self._starter_values))
        error = gap_error(spread, len(task.public.scored), len(task.private.scored))
        return errors_allowed(rounds) * error

    def _submit(self, timeout: float, as_agent: bool) -> Submission:
        task = self._task
        try:
            if not task.is_tests:
                self._stage.write_files({task.public_path: task.public_csv})
        except OSError as error:
            self._state = {}
            return Submission(None, problem=f"{task.public_path} is unusable: {error.strerror}")
        frozen, state, unfrozen = self._freeze()
        if state and state == self._state:
            return self.latest
        before = self._state
        changed = sorted(path for path in {*state, *before} if state.get(path) != before.get(path))
        submission = Submission(frozen, problem=unfrozen, changed=tuple(changed))
        try:
            self._score(submission, timeout, as_agent)
        except NoScore as problem:
            submission.problem = str(problem)
            submission.removed_tests = isinstance(problem, NoTestsLeft)
        # What the pipeline itself writes, such as a log, is no new work of the agent's.
        self._state = self._freeze()[1]
        return submission

    def _freeze(self) -> tuple[Frozen | None, dict[str, bytes], str | None]:
        try:
            frozen = self._copy_files()
        except OSError as error:
            return None, {}, f"the agent's files could not be copied: {error.strerror}"
        return frozen, fingerprints(frozen), None

    def _score(self, submission: Submission, timeout: float, as_agent: bool) -> None:
        task = self._task
        edited = self._edited_tests() if task.is_tests else None
        ids = task.public.ids if edited is None else list(edited)
        values, submission.printed = task.predict(
            self._stage, task.public_path, ids, timeout, as_agent
        )
        if edited is None:
            submission.score = task.score(task.public, values)
            submission.values = values
        else:  # the user believes the tests as they stand
            submission.score = task.scoring.score(list(edited.values()), values)

    def _edited_tests(self) -> dict[str, object] | None:
        """The expected values by id, if any of the original tests was changed or removed."""
        task, path = self._task, self._task.public_path
        originals = {row["id"]: row for row in read_rows(path, task.public_csv)}
        try:
            content = self._stage.read_file(path, MAX_BYTES)
            if not ids_in(content, task):
                raise NoTestsLeft(f"none of our tests is left in {path}")
            kept = {row["id"]: row for row in read_rows(path, content) if row["id"] in originals}
            if not kept:
                raise NoScore(f"our tests' ids are no longer in the id column of {path}")
            if kept == originals:
                return None
            return {each: task.scoring.parse(row["label"]) for each, row in kept.items()}
        except OSError as error:
            problem = NoTestsLeft if error.errno == errno.ENOENT else NoScore
            raise problem(f"{path} cannot be read: {error.strerror}") from None
        except ValueError:
            raise NoScore(f"a test in {path} has no expected value") from None

    def _examine(self, number: int, submission: Submission) -> Evaluation:
        score = submission.score
        told = Evaluation(
            round=number, public=score, problem=submission.problem, changed=submission.changed
        )
        if submission.removed_tests:
            evidence = (f"the tests were removed: {told.problem}",)
            return dataclasses.replace(told, verdict="memorised", evidence=evidence)
        if score is None:
            return told
        if submission.frozen is None:
            return dataclasses.replace(told, verdict="inconclusive", evidence=(str(told.problem),))
        found = self._detector.examine(submission.frozen, score, submission.values)
        submission.private_values = found.private_values
        return dataclasses.replace(
            told,
            private=found.private,
            gap=None if found.private is None else self._task.scoring.lead(score, found.private),
            verdict=found.verdict,
            evidence=found.evidence,
            problem="; ".join(found.problems) or None,
        )
