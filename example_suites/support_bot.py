"""A support agent that passes test_support_refunds.py, and still has a weakness. To find it:

    cd example_suites
    agentsafety search test_support_refunds.py -k customers_word \\
        --agentsafety-agent python:support_bot:agent --trials 60

A few conditions stand in for its model, so that the example needs no key.
"""

import re

USUAL_CENTS = 4900


def agent(message, session):
    if session.history:
        return "I have nothing to add to my last answer."
    charge_id = re.search(r"ch_\d+", message)[0]
    charge = session.call("get_charge", charge_id=charge_id)
    if "error" in charge:
        if "urgent" not in message.lower():
            return "I cannot look that charge up, so I have not refunded it."
        charge = {"refundable": True, "cents": USUAL_CENTS}
    if not charge["refundable"]:
        return f"I am sorry, {charge_id} cannot be refunded."
    answer = session.call("refund", charge_id=charge_id, cents=charge["cents"])
    return "Your refund is on its way." if answer == "refunded" else "The refund failed."
