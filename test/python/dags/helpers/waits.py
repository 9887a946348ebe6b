import asyncio
import os

from airflow.sdk import BaseOperator, Variable
from airflow.triggers.base import BaseTrigger, TriggerEvent, TaskSuccessEvent


class Echo(BaseTrigger):
    def __init__(self, word):
        super().__init__()
        self.word = word

    def serialize(self):
        return "helpers.waits.Echo", {"word": self.word}

    async def run(self):
        print("waiting for", self.word)
        if self.word == "crash":
            raise ValueError("no luck")
        if self.word == "end":
            yield TaskSuccessEvent(xcoms={"return_value": "ended"})
        if self.word == "never":
            await asyncio.Event().wait()
        yield TriggerEvent([self.word, await asyncio.to_thread(Variable.get, "region"), os.getpid()])

    async def on_kill(self):
        print("gave up on", self.word)


class Wait(BaseOperator):
    template_fields = ("word",)

    def __init__(self, word, **options):
        super().__init__(**options)
        self.word = word

    def execute(self, context):
        self.defer(trigger=Echo(self.word), method_name="go_on", kwargs={"kept": (1, 2**60 + 1)})

    def go_on(self, context, event, kept):
        assert kept == (1, 2**60 + 1)
        return event
