"""A Discord bot with memory. docs/how-to/discord.md explains how to set it up."""

import asyncio
import io
import os
from collections.abc import Callable
from typing import Literal

import discord
from discord import app_commands
from factfold_client import Client, Context, FactfoldError
from factfold_client.commands import UNAVAILABLE, MemberCommands, recited
from factfold_client.discord import attach, plain
from openai import AsyncOpenAI, OpenAIError

INSTRUCTIONS = "You are a helpful Discord bot. Answer briefly from this memory, and say so if it does not tell:\n"
NOT_RECORDED = "I keep no memory here."

intents = discord.Intents(guilds=True, messages=True, message_content=True)
bot = discord.Client(intents=intents, allowed_mentions=discord.AllowedMentions.none())
memory = Client()
servers = memory if memory.serves_all_tenants else {int(os.environ["DISCORD_GUILD_ID"]): memory}
recorder = attach(bot, servers, direct_messages=memory)

tree = app_commands.CommandTree(bot)
forget = app_commands.Group(name="forget", description="Make me forget")
tree.add_command(forget)


@bot.event
async def setup_hook() -> None:
    await tree.sync()


@bot.event
async def on_message(message: discord.Message) -> None:
    if message.author.bot or message.is_system() or (message.guild and bot.user not in message.mentions):
        return
    question = f"{message.author.display_name}: {message.clean_content}"
    try:
        block = await recorder.recall(message)
        reply = await answer(question, block) if block else NOT_RECORDED
    except FactfoldError:
        reply = UNAVAILABLE
    await message.reply(plain(reply), suppress_embeds=True)


async def answer(question: str, block: Context) -> str:
    recital, prompt = recited(block), INSTRUCTIONS + block["text"]
    if not (model := os.environ.get("BOT_MODEL")):
        return recital
    try:
        async with AsyncOpenAI(timeout=60) as llm:
            completion = await llm.chat.completions.create(
                model=model,
                messages=[{"role": "system", "content": prompt}, {"role": "user", "content": question}],
            )
    except OpenAIError as error:
        return f"My model did not answer ({type(error).__name__}). {recital}"
    return completion.choices[0].message.content or recital


async def run(interaction: discord.Interaction, command: Callable[[MemberCommands], str | bytes]) -> None:
    """Only the member who asked sees the reply."""
    await interaction.response.defer(ephemeral=True)
    reply: str | bytes = NOT_RECORDED
    if place := await recorder.place_of(interaction):
        try:
            reply = await asyncio.to_thread(command, MemberCommands(place, str(interaction.user.id)))
        except FactfoldError:
            reply = UNAVAILABLE
    if isinstance(reply, bytes):
        await interaction.followup.send(file=discord.File(io.BytesIO(reply), "memory.json"), ephemeral=True)
    else:
        await interaction.followup.send(plain(reply), ephemeral=True, suppress_embeds=True)


@tree.command(name="memory", description="See or export what I know about you")
async def show(interaction: discord.Interaction, action: Literal["see", "export"] = "see") -> None:
    await run(interaction, MemberCommands.export if action == "export" else MemberCommands.show)


@tree.command(description="Tell me a sentence, such as I live in Lisbon, or a key and its value")
async def remember(interaction: discord.Interaction, key: str, value: str | None = None) -> None:
    await run(interaction, lambda member: member.remember(key, value))


@forget.command(name="fact", description="Forget one key, or one of its values")
async def forget_fact(interaction: discord.Interaction, key: str, value: str | None = None) -> None:
    await run(interaction, lambda member: member.forget(key, value))


@forget.command(name="everything", description="Forget everything about you")
async def forget_everything(interaction: discord.Interaction) -> None:
    await run(interaction, MemberCommands.forget_everything)


@forget.command(name="opt-out", description="Forget everything about you, and keep nothing more")
async def opt_out(interaction: discord.Interaction) -> None:
    await run(interaction, MemberCommands.opt_out)


@forget.command(name="opt-in", description="Remember you again")
async def opt_in(interaction: discord.Interaction) -> None:
    await run(interaction, MemberCommands.opt_in)


if __name__ == "__main__":
    with memory:
        bot.run(os.environ["DISCORD_TOKEN"], root_logger=True)
