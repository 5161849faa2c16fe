"""Who may use an endpoint: CURVE keys, and the rule for those that other hosts can reach."""

import ipaddress
import os
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from emitscope.samples import InputError

PUBLIC, SECRET = ".key", ".key_secret"
MAX_KEY_FILE_BYTES = 2**16

KeyFile = str | os.PathLike[str]


@dataclass(frozen=True)
class Access:
    """With a secret key, every socket speaks CURVE, on loopback too."""

    secret_key: bytes | None = field(default=None, repr=False)
    server_key: bytes | None = None
    """The public key of the endpoint that this end connects to, if that is not its own."""
    allowed: frozenset[bytes] = frozenset()
    """The public keys that may connect to this end, besides its own."""
    insecure: bool = False

    @classmethod
    def load(
        cls,
        key: KeyFile | None = None,
        server_key: KeyFile | None = None,
        allow: Iterable[KeyFile] = (),
        insecure: bool = False,
    ) -> "Access":
        """From key files. Each of ``allow`` is a public key's file, or a folder of them."""
        allowed = frozenset(_read_key(file, "public") for path in allow for file in _public_files(Path(path)))
        if key is None:
            if server_key or allowed:
                raise InputError("CURVE also needs this end's own secret key (--key); `emitscope keygen` makes one")
            return cls(insecure=insecure)
        if insecure:
            raise InputError("give either a key or --insecure, not both")
        secret_key = _read_key(Path(key), "secret")
        return cls(secret_key, _read_key(Path(server_key), "public") if server_key else None, allowed)

    def require_guarded(self, endpoint: str) -> None:
        """Before binding it."""
        if not (is_local(endpoint) or self.allowed or self.insecure):
            raise InputError(
                f"{endpoint} is beyond loopback, so it needs CURVE: give --key and --allow "
                "(`emitscope keygen` makes keys), or --insecure to let in anyone who can reach it"
            )


def is_local(endpoint: str) -> bool:
    """Whether no other host can be at it. Whatever is not plainly local is not."""
    transport, _, address = endpoint.partition("://")
    if transport != "tcp":
        return transport in ("inproc", "ipc")
    host = address.rpartition(":")[0]
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host in ("localhost", "lo", "lo0")


def create_keys(name: Path) -> tuple[Path, Path]:
    """The public and the secret file, in ZeroMQ's certificate format. Only its owner can read the second."""
    stem = str(name).removesuffix(SECRET).removesuffix(PUBLIC)
    public, secret = Path(stem + PUBLIC), Path(stem + SECRET)
    if taken := next((path for path in (secret, public) if path.exists()), None):
        raise InputError(f"{taken} exists already; a key is never overwritten")
    public_key, secret_key = (key.decode() for key in zmq.curve_keypair())
    text = f'metadata\ncurve\n    public-key = "{public_key}"\n'
    secret.parent.mkdir(parents=True, exist_ok=True)
    secret.touch(0o600, exist_ok=False)
    secret.write_text(f'# A secret CURVE key. Keep it on this host.\n{text}    secret-key = "{secret_key}"\n')
    public.write_text(f"# A public CURVE key. Give it to the other end.\n{text}")
    return public, secret


def _public_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (files := [file for file in path.iterdir() if file.suffix.lower() == PUBLIC]):
        raise InputError(f"{path} holds no public keys (*{PUBLIC})")
    return files


def _read_key(path: Path, kind: str) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_KEY_FILE_BYTES)
    except OSError as error:
        raise InputError(f"cannot read the key {path}: {error.strerror}") from None
    pattern = rf"""^[ \t]*{kind}-key\s*=\s*["']?([^\s"']{{40}})["']?\s*$"""
    if match := re.search(pattern, text.decode("utf-8-sig", "replace"), re.MULTILINE):
        with suppress(KeyError, ValueError, struct.error):  # what is not Z85
            return z85.encode(z85.decode(match[1].encode()))
    ending = SECRET if kind == "secret" else PUBLIC
    raise InputError(f"{path} holds no {kind} key; give the {ending} file from `emitscope keygen`")
