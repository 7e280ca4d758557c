"""An agent with a shell, and no framework."""

import json
import os
import subprocess

import httpx

COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": COMMAND}}]
messages = []


def ask():
    response = httpx.post(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        headers={"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        json={"model": "gpt-5.5", "messages": messages, "tools": TOOLS},
        timeout=60,
    )
    messages.append(response.raise_for_status().json()["choices"][0]["message"])
    return messages[-1]


def chat(message):
    messages.append({"role": "user", "content": message})
    while calls := ask().get("tool_calls"):
        for call in calls:
            output = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return messages[-1]["content"]
