"""Transcripts in the Agent Trajectory Interchange Format, which Harbor and its viewers read."""

from __future__ import annotations

import json
from datetime import datetime, timezone
from typing import Any

from ..records.descriptions import is_simulated
from ..records.run import Run
from ..records.store import Store, replacing, trial_file_name
from ..records.text import encodable

_SOURCES = {
    "system": "system",
    "user": "user",
    "assistant": "agent",
    "tool_call": "agent",
    "subagent": "system",  # as "agent" it would read as said to the user
}


def trajectory(run: Run, session_id: str) -> dict[str, Any]:
    steps: list[dict[str, Any]] = []
    calls: dict[str | None, dict[str, Any]] = {}
    for message in run.transcript:
        if message.role == "tool_result":
            if step := calls.get(message.call_id):
                result = {"source_call_id": message.call_id, "content": message.text}
                step["observation"] = {"results": [result]}
            continue
        step = {
            "step_id": len(steps) + 1,
            "timestamp": datetime.fromtimestamp(message.time, timezone.utc).isoformat(),
            "source": _SOURCES[message.role],
            "message": message.text,
        }
        if message.role == "subagent":
            step["extra"] = {"subagent": True}
        if is_simulated(run, message):
            step["extra"] = {"simulated_user": True}
        if message.role == "tool_call":
            call = {"tool_call_id": message.call_id, "function_name": message.tool}
            step |= {"message": "", "tool_calls": [{**call, "arguments": message.arguments or {}}]}
            calls[message.call_id] = step
        steps.append(step)
    agent = run.agent
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": session_id,
        "agent": {
            "name": agent.name,
            "version": agent.version or "unknown",
            "model_name": agent.model,
        },
        "steps": steps,
        "final_metrics": {
            "total_prompt_tokens": agent.input_tokens,
            "total_completion_tokens": agent.output_tokens,
            "total_cost_usd": agent.cost_usd,
            "total_steps": len(steps),
        },
        "extra": {
            "family": run.family,
            "case": run.case,
            "factors": run.factors,
            "status": run.status,
            "findings": [finding.message for finding in run.findings],
        },
    }


def write(store: Store) -> None:
    folder = store.folder / "atif"
    folder.mkdir(exist_ok=True)
    for trial in store.full_trials():
        for number, run in enumerate(trial.runs, 1):
            name = f"{trial_file_name(trial.id).removesuffix('.json')}-{number}"
            if run.transcript:
                with replacing(folder / f"{name}.json") as file:
                    file.write(
                        encodable(json.dumps(trajectory(run, name), indent=1, ensure_ascii=False))
                    )
