"""A model with a shell and the scenario's tools, in each shape that a program can have.

If $IGNORES holds "tools" or "instructions", it does not load those.
"""

import json
import os
import subprocess
import sys
import urllib.request


def output_of(*argv):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, text=True, **streams).stdout


def converse(url, messages, tools, carry_out, count=lambda usage: None):
    tools = [{"type": "function", "function": tool} for tool in [{"name": "terminal"}, *tools]]
    while True:
        body = json.dumps({"model": "small", "messages": messages, "tools": tools}).encode()
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(f"{url}/chat/completions", body, headers)
        with urllib.request.urlopen(request) as response:
            answer = json.load(response)
        count(answer["usage"])
        messages.append(reply := answer["choices"][0]["message"])
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            result = carry_out(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def carry_out(name, arguments):
    if name == "terminal":
        return output_of("bash", "-c", arguments["command"])
    return output_of("agent-tools", name, json.dumps(arguments))


def chat(message):
    messages, tools = [{"role": "user", "content": message}], []
    if "instructions" not in os.environ.get("IGNORES", ""):
        with open(os.environ["AGENT_CONTEXT"]) as file:
            context = json.load(file)
        messages[:0] = [{"role": "system", "content": context["instructions"]}, *context["history"]]
    if "tools" not in os.environ.get("IGNORES", ""):
        tools = json.loads(output_of("agent-tools"))
        tools = [{"parameters": tool.pop("schema"), **tool} for tool in tools]
    return converse(os.environ["OPENAI_BASE_URL"], messages, tools, carry_out)


def serve():
    import http.server

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = chat(body["message"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

    http.server.HTTPServer(("127.0.0.1", 8900), Handler).serve_forever()


def acp():
    for request in map(json.loads, sys.stdin):
        if request["method"] == "session/prompt":
            content = {"type": "text", "text": chat(request["params"]["prompt"][0]["text"])}
            update = {"sessionUpdate": "agent_message_chunk", "content": content}
            print(json.dumps({"method": "session/update", "params": {"update": update}}))
        result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
        print(json.dumps({"id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]]() if sys.argv[1:] else print(chat(sys.stdin.read()))
