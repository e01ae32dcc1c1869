"""Reaching a Docker daemon, and saying what went wrong with one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import docker
import docker.errors
import paramiko
import requests
import urllib3

from matrix.errors import BrokenError, unknown

LABEL = "org.tvm-matrix"  # on all that we create, and `clean` removes nothing without it
FAILURES = (
    docker.errors.DockerException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    paramiko.SSHException,
    ConnectionError,
    TimeoutError,
    EOFError,
)


def connect(address: str = "") -> docker.APIClient:
    """`address` is a Docker context's name or a URL. Without one, the daemon is the docker command's."""
    try:
        if not address:
            return docker.from_env().api
        if "://" in address:
            return docker.APIClient(address)
        context = docker.ContextAPI.get_context(address)
        if context is None:
            raise unknown("Docker context", address, (item.name for item in docker.ContextAPI.contexts()))
        return docker.APIClient(context.Host, tls=context.TLSConfig or False)
    except (*FAILURES, OSError) as error:
        where = f"at {address}" if address else "here"
        remedy = "Check it with `docker info`" + ("." if address else ", or use --engine local.")
        raise BrokenError(f"no Docker daemon answers {where} ({error}). {remedy}") from None


@contextmanager
def calling(purpose: str) -> Iterator[None]:
    try:
        yield
    except docker.errors.APIError as error:
        raise BrokenError(f"the Docker daemon refused to {purpose}: {error.explanation}") from None
    except FAILURES as error:
        raise BrokenError(
            f"the Docker daemon stopped answering, and cannot {purpose} ({error}). Start it, and run again."
        ) from None
