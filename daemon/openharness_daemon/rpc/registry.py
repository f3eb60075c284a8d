"""The socket's methods, and what a handler is given."""

import importlib
import inspect
import os
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from openharness_client.errors import MethodNotFound
from openharness_daemon.daemon import Daemon
from openharness_daemon.rpc.params import Params

Handler = TypeVar("Handler", bound=Callable[..., object])


class Call(Protocol):
    """The connection that a request came over."""

    @property
    def daemon(self) -> Daemon: ...

    def cancelled(self) -> bool:
        """Whether nobody waits for the answer any more."""

    def notify(self, method: str, params: object) -> None:
        """Send a notification. Blocks while the client does not read."""

    def after_reply(self, action: Callable[[], None]) -> None:
        """Run the action once the answer has been sent."""

    def keep_open(self, work: Callable[[], None]) -> None:
        """After the answer, run the work in a thread, and keep the connection until it ends."""

    def stop_daemon(self) -> None: ...


class Method(NamedTuple):
    name: str
    handler: Callable[[Call, Any], object]
    params: type[Params]
    result: Any
    description: str


_METHODS: dict[str, Method] = {}
_PACKAGE = "openharness_daemon.rpc.methods"
_FOLDER = os.path.join(os.path.dirname(__file__), "methods")
_NAMESPACES = tuple(module.name for module in pkgutil.iter_modules([_FOLDER]))


def method(name: str) -> Callable[[Handler], Handler]:
    """Register `handler(call, params)`. Its annotations and docstring describe the method."""

    def register(handler: Handler) -> Handler:
        signature = inspect.signature(handler, eval_str=True)
        _, params = signature.parameters.values()
        result, description = signature.return_annotation, inspect.getdoc(handler) or ""
        _METHODS[name] = Method(name, handler, params.annotation, result, description)
        return handler

    return register


def find_method(name: str) -> Method:
    namespace = name.partition(".")[0]
    if name not in _METHODS and namespace in _NAMESPACES:
        importlib.import_module(f"{_PACKAGE}.{namespace}")
    if name in _METHODS:
        return _METHODS[name]
    siblings = [known for known in list(_METHODS) if known.startswith(f"{namespace}.")]
    allowed = ", ".join(siblings or (f"{known}.*" for known in _NAMESPACES))
    raise MethodNotFound(f"unknown method {name[:80]!r}; there are {allowed}")


def all_methods() -> list[Method]:
    for namespace in _NAMESPACES:
        importlib.import_module(f"{_PACKAGE}.{namespace}")
    return sorted(_METHODS.values(), key=lambda known: known.name.partition(".")[0])
