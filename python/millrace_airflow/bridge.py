"""A virtualenv or external Python task that has Airflow talks to its supervisor, over a socket that it inherits."""

import os
import socket
import sys
import threading
from typing import Any

import msgspec
from airflow.sdk.execution_time import comms
from pydantic import TypeAdapter

from .supervisor import Supervisor

OPERATORS = "airflow.providers.standard.operators.python"


def relay(link: socket.socket, supervisor: Supervisor) -> None:
    decoder: TypeAdapter[Any] = TypeAdapter(comms.ToSupervisor)
    frames = link.makefile("rb")
    while length := frames.read(4):
        request = msgspec.msgpack.decode(frames.read(int.from_bytes(length, "big")), type=comms._RequestFrame)
        message = decoder.validate_python(request.body)
        if isinstance(message, comms.ResendLoggingFD):
            frame = comms._ResponseFrame(request.id, comms.SentFDs(fds=[1]).model_dump())
            socket.send_fds(link, [frame.as_bytes()], [1])
            continue
        try:
            reply = supervisor.send(message)
            frame = comms._ResponseFrame(request.id, reply and reply.model_dump(by_alias=True))
        except Exception as error:
            frame = comms._ResponseFrame(
                request.id, error=comms.ErrorResponse(detail={"error": str(error)}).model_dump()
            )
        link.sendall(frame.as_bytes())


def serve_subprocess(task: object, supervisor: Supervisor) -> None:
    base = getattr(sys.modules.get(OPERATORS), "_BasePythonVirtualenvOperator", None)
    if base and issubclass(getattr(task, "operator_class", type(task)), base):
        ours, theirs = socket.socketpair()
        theirs.set_inheritable(True)
        os.environ["__AIRFLOW_SUPERVISOR_FD"] = str(theirs.detach())
        threading.Thread(target=relay, args=(ours, supervisor), daemon=True).start()
