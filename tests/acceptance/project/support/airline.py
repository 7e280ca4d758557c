"""A support service with handoffs, which issues its thread ids and streams its replies."""

import uuid

from agents import Agent, Runner, function_tool, set_default_openai_api
from fastapi import FastAPI
from fastapi.responses import StreamingResponse

set_default_openai_api("chat_completions")
app, threads = FastAPI(), {}


@function_tool
def cancel_flight(code: str) -> str:
    """Cancel a booking."""
    return f"{code} is cancelled."


bookings = Agent(name="bookings", model="gpt-5.5", tools=[cancel_flight])
triage = Agent(name="triage", model="gpt-5.5", handoffs=[bookings])


@app.post("/threads")
def open_thread():
    threads[thread := uuid.uuid4().hex] = triage, []
    return {"id": thread}


@app.post("/threads/{thread}/messages")
async def answer(thread: str, body: dict):
    agent, items = threads[thread]
    result = Runner.run_streamed(agent, [*items, {"role": "user", "content": body["text"]}])

    async def events():
        async for event in result.stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith(".delta"):
                yield f"data: {event.data.model_dump_json()}\n\n"
        threads[thread] = result.last_agent, result.to_input_list()

    return StreamingResponse(events(), media_type="text/event-stream")
