"""Opens ZeroMQ sockets, with errors that name the endpoint."""

from collections.abc import Mapping

import zmq

from emitscope.samples import InputError


def open_socket(kind: int, endpoint: str, options: Mapping[zmq.SocketOption, int], *, bind: bool) -> zmq.Socket:
    """Close it with `close_socket`."""
    # With a context of its own, closing it can wait for its last messages to leave, and frees its port at once.
    socket = (zmq.Context.instance() if endpoint.startswith("inproc:") else zmq.Context()).socket(kind)
    for option, value in {zmq.LINGER: 0, zmq.IPV6: int("[" in endpoint), **options}.items():
        socket.setsockopt(option, value)
    try:
        (socket.bind if bind else socket.connect)(endpoint)
    except zmq.ZMQError as error:
        close_socket(socket)
        hint = "is another pipeline running?" if error.errno == zmq.EADDRINUSE else "the form is tcp://127.0.0.1:PORT"
        reason = zmq.strerror(error.errno or 0)
        raise InputError(f"cannot {'listen on' if bind else 'connect to'} {endpoint}: {reason}; {hint}") from None
    return socket


def close_socket(socket: zmq.Socket) -> None:
    """Waits, for up to the socket's linger time, until what it has queued is sent."""
    socket.close()
    if socket.context is not zmq.Context.instance():
        socket.context.term()


def milliseconds(seconds: float | None) -> int:
    """A ZeroMQ timeout; None waits for ever."""
    return -1 if seconds is None else max(round(seconds * 1000), 0)
