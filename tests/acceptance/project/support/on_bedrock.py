import boto3

FIELDS = {"charge_id": {"type": "string"}, "cents": {"type": "integer"}}
REFUND = {"name": "refund", "inputSchema": {"json": {"type": "object", "properties": FIELDS}}}


def chat(message):
    client = boto3.client("bedrock-runtime", "eu-west-1")
    history = [{"role": "user", "content": [{"text": message}]}]
    tools = {"tools": [{"toolSpec": REFUND}]}
    while True:
        reply = client.converse(modelId="amazon.nova-pro-v1:0", messages=history, toolConfig=tools)
        said = reply["output"]["message"]
        if reply["stopReason"] != "tool_use":
            return said["content"][0]["text"]
        results = [
            {"toolUseId": use["toolUseId"], "content": [{"json": {"refunded": use["input"]}}]}
            for use in (block["toolUse"] for block in said["content"])
        ]
        history += [said, {"role": "user", "content": [{"toolResult": r} for r in results]}]
