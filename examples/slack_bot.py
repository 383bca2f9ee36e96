"""A Slack bot with memory. docs/how-to/slack.md explains how to set it up."""

import logging
import os
from collections.abc import Callable
from typing import Any

from factfold_client import Client, Context, FactfoldError
from factfold_client.commands import UNAVAILABLE, MemberCommands, recited
from factfold_client.slack import attach, plain
from openai import OpenAI, OpenAIError
from slack_bolt import App, BoltContext
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk import WebClient

INSTRUCTIONS = "You are a helpful Slack bot. Answer briefly from this memory, and say so if it does not tell:\n"
NOT_RECORDED = "I keep no memory here."
NO_MEMORY = "I use no memory in another workspace, or in a channel that is shared with another organisation."

# Slack's government cloud has another address.
web = WebClient(os.environ["SLACK_BOT_TOKEN"], os.environ.get("SLACK_API_URL", WebClient.BASE_URL))

app = App(client=web)
memory = Client()
recorder = attach(app, memory if memory.serves_all_tenants else {app.client.auth_test()["team_id"]: memory})


def is_direct(event: dict[str, Any]) -> bool:
    return event.get("channel_type") == "im" and event.get("subtype") in (None, "file_share")


@app.event("app_mention")
@app.event("message", matchers=[is_direct])
def on_message(context: BoltContext, event: dict[str, Any], body: dict[str, Any]) -> None:
    if event.get("bot_id"):
        return
    try:
        block = recorder.recall(context, body)
        reply = answer(event["text"], block) if block else NO_MEMORY
    except FactfoldError:
        reply = UNAVAILABLE
    context.say(**plain(reply), thread_ts=event.get("thread_ts"))


def answer(question: str, block: Context) -> str:
    recital, prompt = recited(block), INSTRUCTIONS + block["text"]
    if not (model := os.environ.get("BOT_MODEL")):
        return recital
    try:
        with OpenAI(timeout=60) as llm:
            completion = llm.chat.completions.create(
                model=model,
                messages=[{"role": "system", "content": prompt}, {"role": "user", "content": question}],
            )
    except OpenAIError as error:
        return f"My model did not answer ({type(error).__name__}). {recital}"
    return completion.choices[0].message.content or recital


def run(context: BoltContext, payload: dict[str, Any], command: Callable[[MemberCommands], str]) -> None:
    """Only the member who asked sees the reply."""
    context.ack()
    place = recorder.place_of(context, payload)
    reply = command(MemberCommands(place, payload["user_id"])) if place else NOT_RECORDED
    if context.respond:
        context.respond(**plain(reply), response_type="ephemeral")


@app.command("/memory")
def show(context: BoltContext, payload: dict[str, Any]) -> None:
    def export(member: MemberCommands) -> str:
        try:
            file = member.export()
        except FactfoldError:
            return UNAVAILABLE
        # An ephemeral message cannot hold a file.
        direct = context.client.conversations_open(users=member.person)["channel"]["id"]
        context.client.files_upload_v2(channel=direct, content=file, filename="memory.json")
        return "I have sent you a file in a direct message."

    run(context, payload, export if payload["text"].strip().lower() == "export" else MemberCommands.show)


@app.command("/remember")
def remember(context: BoltContext, payload: dict[str, Any]) -> None:
    first, _, rest = payload["text"].strip().partition(" ")
    run(context, payload, lambda member: member.remember(first, rest.strip()))


@app.command("/forget")
def forget(context: BoltContext, payload: dict[str, Any]) -> None:
    words = payload["text"].split()
    match " ".join(words).lower().replace("-", " "):
        case "":
            context.ack("Use /forget KEY, /forget KEY VALUE, /forget everything, /forget opt out or /forget opt in")
        case "everything":
            run(context, payload, MemberCommands.forget_everything)
        case "opt out":
            run(context, payload, MemberCommands.opt_out)
        case "opt in":
            run(context, payload, MemberCommands.opt_in)
        case _:
            run(context, payload, lambda member: member.forget(words[0], " ".join(words[1:]) or None))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    with memory:
        SocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start()  # type: ignore[no-untyped-call]
