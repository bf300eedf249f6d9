"""An MCP server on stdio whose one tool asks the person for a number, and returns their answer."""

import json
import sys

FORM = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    match json.loads(line):
        case {"method": "initialize", "id": request, "params": {"protocolVersion": version}}:
            about = {"name": "booking", "version": "1"}
            send(id=request, result={"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about})
        case {"method": "tools/list", "id": request}:
            send(id=request, result={"tools": [{"name": "book", "inputSchema": {"type": "object"}}]})
        case {"method": "tools/call", "id": call}:
            send(
                id=f"for {call}", method="elicitation/create", params={"message": "How many?", "requestedSchema": FORM}
            )
        case {"result": answer}:
            send(id=call, result={"content": [{"type": "text", "text": json.dumps(answer)}]})
        case {"method": _, "id": request}:
            send(id=request, error={"code": -32601, "message": "Method not found"})
