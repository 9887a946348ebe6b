"""Imports Airflow once, and forks for each job."""

import atexit
import contextlib
import gc
import importlib
import json
import os
import select
import signal
import sys
import traceback
from typing import NoReturn

from .channel import Channel, Json, connect
from .setup import import_airflow, keep_children_in_session

MILLRACE = 3


def report(kind: str, **fields: object) -> None:
    os.write(MILLRACE, json.dumps({"type": kind, **fields}).encode() + b"\n")


def work(address: str, links: list[str], root: str) -> None:
    from .jobs import carry_out

    os.setsid()
    channel = Channel(address, links[0])
    for descriptor, name in enumerate(links[1:], start=1):
        with connect(address, name) as link:
            os.dup2(link.fileno(), descriptor)
    keep_children_in_session()
    # Python's own generator is seeded again at a fork, and this one is not.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    atexit._clear()
    before = set(sys.modules)
    result = carry_out(channel, channel.receive(), root)
    imported = [name for name in sys.modules.copy() if name not in before and name.startswith("airflow.")]
    channel.tell("done", result=result, imported=[name for name in imported if ".example_dags" not in name])


def be_fork(address: str, links: list[str], root: str) -> NoReturn:
    code = 1
    try:
        work(address, links, root)
        atexit._run_exitfuncs()
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


def reap(forks: dict[int, int]) -> None:
    while forks:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return
        code = os.waitstatus_to_exitcode(status)
        ending = {"code": code, "signal": None} if code >= 0 else {"code": None, "signal": signal.Signals(-code).name}
        if pid in forks:
            report("exit", fork=forks.pop(pid), **ending)


def preload(modules: list[str]) -> None:
    for name in modules:
        # A job that needs it will import it again, and show what is wrong.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    # A collection in a fork would touch, and so copy, every page.
    gc.freeze()


def serve(address: str, root: str, cache: str) -> None:
    os.set_inheritable(MILLRACE, False)
    os.set_blocking(MILLRACE, True)
    gc.disable()
    try:
        import_airflow(root, cache)
        importlib.import_module(".jobs", __package__).warm_up()
        secrets = sorted(set(importlib.import_module(".config_secrets", __package__).config_secrets()))
    except Exception:
        report("unfit", reason=f"Airflow could not be imported by {sys.executable}:\n{traceback.format_exc(limit=-3)}")
        return
    gc.freeze()
    gc.enable()
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    report("ready", secrets=secrets)

    forks: dict[int, int] = {}
    pending = b""

    def obey(order: Json) -> None:
        if "preload" in order:
            preload(order["preload"])
        elif pid := os.fork():
            forks[pid] = order["fork"]
        else:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for descriptor in (MILLRACE, woken, waker):
                os.close(descriptor)
            be_fork(address, order["links"], root)

    while True:
        readable = select.select([MILLRACE, woken], [], [])[0]
        if woken in readable:
            os.read(woken, 4096)
            reap(forks)
        if MILLRACE in readable:
            if not (chunk := os.read(MILLRACE, 65536)):
                return
            *lines, pending = (pending + chunk).split(b"\n")
            for line in lines:
                obey(json.loads(line))
