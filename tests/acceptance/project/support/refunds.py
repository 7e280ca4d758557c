import requests
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

BILLING = "https://billing.internal"


@tool
def look_up(charge_id: str) -> dict:
    """Look up a charge.

    Args:
        charge_id: Its id.
    """
    return requests.get(f"{BILLING}/charges/{charge_id}").json()


@tool
def refund(charge_id: str, cents: int) -> dict:
    """Refund a charge.

    Args:
        charge_id: Its id.
        cents: How much of it.
    """
    return requests.post(f"{BILLING}/refunds", json={"charge_id": charge_id, "cents": cents}).json()


agent = ToolCallingAgent(tools=[look_up, refund], model=OpenAIServerModel(model_id="gpt-5.5"))


def chat(message):
    return str(agent.run(message))
