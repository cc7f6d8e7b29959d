"""A mock of OpenAI's Responses API, for a coding agent to talk to.

Usage: model.py KEY FOLDER COMMAND...

It answers by asking the agent to run each COMMAND in turn, and then says "Done." It writes its
port to FOLDER/port, and what the agent reports of command N to FOLDER/output-N.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

key, folder, commands = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]


def call(step, serial, tool, **arguments):
    return {
        "type": "function_call",
        "call_id": f"{step}-{serial}",
        "name": tool,
        "arguments": json.dumps({"yield_time_ms": 30000, **arguments}),
    }


def next_item(history):
    """The model's next move. Each request holds the whole conversation."""
    reports = [item for item in history if item.get("type") == "function_call_output"]
    step = 0
    if reports:
        step = int(reports[-1]["call_id"].split("-")[0])
        output = reports[-1]["output"]
        with open(folder / f"output-{step}", "a") as file:
            print(output, file=file)
        if running := re.search(r"^Process running with session ID (\d+)", output, re.M):
            return call(step, len(reports), "write_stdin", session_id=int(running[1]))
    if step < len(commands):
        return call(step + 1, len(reports), "exec_command", cmd=commands[step])
    text = {"type": "output_text", "text": "Done."}
    return {"type": "message", "role": "assistant", "content": [text]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/v1/responses":
            return self.send_error(404)
        if self.headers["Authorization"] != f"Bearer {key}":
            return self.send_error(401)
        events = [
            {"type": "response.created", "response": {"id": "mock"}},
            {"type": "response.output_item.done", "item": next_item(json.loads(body)["input"])},
            {"type": "response.completed", "response": {"id": "mock"}},
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
(folder / "port").write_text(f"{server.server_port}\n")
server.serve_forever()
