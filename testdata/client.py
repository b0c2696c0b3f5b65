"""Uses a server through the official OpenAI client, and prints what it saw as JSON."""

import json
import sys

import openai

client = openai.OpenAI(base_url=sys.argv[1] + "/v1", api_key="none", max_retries=0)
settings = {"model": "tinythink", "temperature": 0}
weather = {
    "type": "function",
    "function": {"name": "get_weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}},
}


def chat(text, **more):
    return client.chat.completions.create(messages=[{"role": "user", "content": text}], **settings, **more)


def attempt(call):
    try:
        return call()
    except openai.APIStatusError as error:
        return [error.status_code, error.message]


def tools():
    message = chat("weather in Oslo", tools=[weather]).choices[0].message
    return [call.function.model_dump() for call in message.tool_calls or []]


def cancel():
    headers = {"X-Tacho-Client": "python leaves"}
    with chat("think forever", stream=True, max_tokens=2000, extra_headers=headers) as stream:
        return next(iter(stream)).object


seen = {
    "chat": chat("think 2 say 2").choices[0].message.content,
    # This is the indexing that a usage chunk, left in, would break.
    "stream": [chunk.choices[0].delta.content for chunk in chat("think 2 say 2", stream=True)],
    "tools": attempt(tools),
    "responses": client.responses.create(input="think 2 say 2", **settings).output_text,
    "error": attempt(lambda: client.chat.completions.create(messages="none", **settings)),
    "cancel": cancel(),
}
print(json.dumps(seen))
