from google.adk.agents import Agent
from google.adk.runners import InMemoryRunner


def refund(charge_id: str, cents: int) -> dict:
    """Refund part of a charge."""
    return {"refunded": cents}


async def chat(message):
    runner = InMemoryRunner(Agent(name="support", model="gemini-2.5-flash", tools=[refund]))
    events = await runner.run_debug(message, quiet=True)
    return "".join(part.text for part in events[-1].content.parts)
