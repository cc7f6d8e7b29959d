"""Usage: agent.py SETTINGS. Starts the server as an agent would, and prints what it can do."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(settings):
    server = StdioServerParameters(**settings["mcpServers"]["sbx"], env=dict(os.environ))
    async with Client(server, read_timeout_seconds=120) as client:

        async def call(name, **arguments):
            result = await client.call_tool(name, arguments)
            return result.structured_content or result.content[0].text

        inside = {"sandbox": (await call("create_sandbox"))["id"]}
        await call("exec", command="echo changed >notes", **inside)
        print((await call("exec", command="cat notes .env", **inside))["stdout"], end="")
        print(await call("run", command="true", timeout=24 * 3600))


with open(sys.argv[1]) as file:
    asyncio.run(main(json.load(file)))
