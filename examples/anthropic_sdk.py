"""Claude with Kartoteka's tools, through the anthropic SDK's tool runner.

Set KARTOTEKA_URL, KARTOTEKA_KEY and ANTHROPIC_API_KEY, then:

    python examples/anthropic_sdk.py anna@example.com "Who approves my refund?"
"""

import sys

from anthropic import Anthropic

from kartoteka import Client

subject, question = sys.argv[1:]

with Client() as kartoteka:
    runner = Anthropic().beta.messages.tool_runner(
        model="claude-sonnet-5-6",
        max_tokens=4096,
        tools=kartoteka.tools(subject=subject),
        messages=[{"role": "user", "content": question}],
        thread=False,  # or the SDK asks Anthropic to hold the chat, where no erasure reaches it
    )
    answer = runner.until_done()
print("".join(block.text for block in answer.content if block.type == "text"))
