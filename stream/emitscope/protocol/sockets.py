"""Opens ZeroMQ sockets, guarded as `Access` says, with errors that name the endpoint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import zmq

from emitscope.protocol.access import Access, is_local
from emitscope.samples import InputError
from emitscope.throttle import throttled_logger

log = throttled_logger(__name__)

_stop_guard: dict[zmq.Socket, Callable[[], None]] = {}


def open_socket(
    kind: int, endpoint: str, options: Mapping[zmq.SocketOption, int], *, bind: bool, access: Access | None = None
) -> zmq.Socket:
    """Close it with `close_socket`. Without ``access`` it binds only loopback."""
    socket = new_socket(kind, endpoint, options)
    try:
        attach(socket, endpoint, bind=bind, access=access)
    except InputError:
        close_socket(socket)
        raise
    return socket


def new_socket(kind: int, endpoint: str, options: Mapping[zmq.SocketOption, int]) -> zmq.Socket:
    # With a context of its own, closing it can wait for its last messages to leave, and frees its port at once.
    socket = (zmq.Context.instance() if endpoint.startswith("inproc:") else zmq.Context()).socket(kind)
    for option, value in {zmq.LINGER: 0, zmq.IPV6: int("[" in endpoint), **options}.items():
        socket.setsockopt(option, value)
    return socket


def attach(socket: zmq.Socket, endpoint: str, *, bind: bool, access: Access | None) -> None:
    """Binds or connects a `new_socket`."""
    try:
        if "://" not in endpoint:
            raise zmq.ZMQError(zmq.EINVAL)
        if bind:
            (access or Access()).require_guarded(endpoint)
            if endpoint.startswith("ipc://") and Path(endpoint.removeprefix("ipc://")).is_file():
                raise InputError(f"cannot listen on {endpoint}: ZeroMQ would delete the file of that name")
        if access and access.secret_key and not endpoint.startswith("inproc:"):
            _use_curve(socket, endpoint, bind, access, access.secret_key)
        (socket.bind if bind else socket.connect)(endpoint)
    except zmq.ZMQError as error:
        hint = "is another pipeline running?" if error.errno == zmq.EADDRINUSE else "the form is tcp://127.0.0.1:PORT"
        reason = zmq.strerror(error.errno or 0)
        raise InputError(f"cannot {'listen on' if bind else 'connect to'} {endpoint}: {reason}; {hint}") from None
    if access and not (access.secret_key or access.insecure or is_local(endpoint)):
        log.warning("the connection to %s is not encrypted; give keys, or say that it may be insecure", endpoint)


def close_socket(socket: zmq.Socket) -> None:
    """Waits, for up to the socket's linger time, until what it has queued is sent."""
    socket.close()
    if stop_guard := _stop_guard.pop(socket, None):
        stop_guard()
    if socket.context is not zmq.Context.instance():
        socket.context.term()


def milliseconds(seconds: float | None) -> int:
    """A ZeroMQ timeout; None waits for ever."""
    return -1 if seconds is None else max(round(seconds * 1000), 0)


@dataclass(frozen=True)
class _Guard:
    endpoint: str
    allowed: frozenset[bytes]

    def callback(self, domain: str, key: bytes) -> bool:
        if key not in self.allowed:
            log.warning("%s refused the key %s, which --allow does not list", self.endpoint, key.decode())
        return key in self.allowed


def _use_curve(socket: zmq.Socket, endpoint: str, bind: bool, access: Access, secret_key: bytes) -> None:
    public_key = zmq.curve_public(secret_key)
    socket.curve_secretkey, socket.curve_publickey = secret_key, public_key
    if not bind:
        socket.curve_serverkey = access.server_key or public_key
        return
    from zmq.auth.thread import ThreadAuthenticator  # slow to import

    authenticator = ThreadAuthenticator(socket.context)
    authenticator.start()
    authenticator.configure_curve_callback("*", _Guard(endpoint, access.allowed | {public_key}))
    _stop_guard[socket] = authenticator.stop
    socket.curve_server = True
