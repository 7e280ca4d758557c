import json
import os
import subprocess
import urllib.request


def chat(message):
    messages = [{"role": "user", "content": message}]
    tools = [{"type": "function", "function": {"name": "terminal"}}]
    while True:
        body = json.dumps({"model": "gpt-5", "messages": messages, "tools": tools}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        request = urllib.request.Request(url, body, {"content-type": "application/json"})
        reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        if not reply.get("tool_calls"):
            return reply["content"]
        (call,) = reply["tool_calls"]
        result = subprocess.getoutput(json.loads(call["function"]["arguments"])["command"])
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
