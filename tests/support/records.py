"""Records as they are after being stored."""

import json

from pytest_agentsafety.records.trial import TrialRecord


def as_text(run):
    return json.dumps(TrialRecord(id="t", status=run.status, runs=(run,)).to_json())


def reloaded(run):
    return TrialRecord.from_json(json.loads(as_text(run))).runs[0]
