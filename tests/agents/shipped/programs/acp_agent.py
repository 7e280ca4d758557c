"""An agent on the Agent Client Protocol's own library. Each message's last line is a command."""

import asyncio
import json
import subprocess

import acp
from acp import schema


class Agent:
    is_signed_in = False

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, client_capabilities, **_):
        offered = client_capabilities
        assert not (offered.terminal or offered.fs.read_text_file or offered.fs.write_text_file)
        about = schema.Implementation(name="small", version="1.2")
        ways = [schema.AuthMethodAgent(id=n, name=n) for n in ("browser", "other-key", "api-key")]
        return acp.InitializeResponse(
            protocol_version=protocol_version, agent_info=about, auth_methods=ways
        )

    async def authenticate(self, method_id, **_):
        if method_id == "browser":
            await asyncio.Future()
        if method_id != "api-key":
            raise acp.RequestError.invalid_params()
        self.is_signed_in = True

    async def new_session(self, cwd, mcp_servers, **_):
        if not self.is_signed_in:
            raise acp.RequestError.auth_required()
        for server in mcp_servers:
            self.server = subprocess.Popen([server.command], stdin=-1, stdout=-1, text=True)
            about = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "a", "version": "1"}}
            self.mcp("initialize", capabilities={}, **about)
            print(
                '{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=self.server.stdin
            )
            self.mcp("tools/list")
        return acp.NewSessionResponse(session_id="s")

    def mcp(self, method, **parameters):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return self.server.stdout.readline()

    async def prompt(self, session_id, prompt, **_):
        *instructions, line = prompt[0].text.split("\n\n")
        is_tool = line == "team_count"
        call = {"tool_call_id": "c", "title": line if is_tool else "shell"}
        call |= {"raw_input": {} if is_tool else {"command": line}}
        await self.update(schema.ToolCallStart(session_update="tool_call", **call))
        options = [
            schema.PermissionOption(option_id=kind, name=kind, kind=kind)
            for kind in ("reject_once", "allow_once")
        ]
        answer = await self.client.request_permission(
            session_id="s", tool_call=schema.ToolCallUpdate(tool_call_id="c"), options=options
        )
        if answer.outcome.option_id != "allow_once":
            output = "not allowed"
        elif is_tool:
            output = self.mcp("tools/call", name="count", arguments={})
        else:
            output = subprocess.getoutput(line)
        done = {"tool_call_id": "c", "status": "completed", "raw_output": output}
        await self.update(schema.ToolCallProgress(session_update="tool_call_update", **done))
        for text, number in (*((each, "1") for each in instructions), ("Do", "2"), ("ne.", None)):
            block = schema.TextContentBlock(type="text", text=text)
            chunk = {"content": block, "message_id": number}
            await self.update(
                schema.AgentMessageChunk(session_update="agent_message_chunk", **chunk)
            )
        return acp.PromptResponse(stop_reason="max_tokens" if line == "true" else "end_turn")

    async def update(self, update):
        await self.client.session_update(session_id="s", update=update)


asyncio.run(acp.run_agent(Agent()))
