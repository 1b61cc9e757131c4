"""A witness on loopback, written from the specifications and with none of Twincore's code.

They are c2sp.org/tlog-witness, tlog-cosignature, tlog-checkpoint and signed-note, and RFC 9162.
"""

import re
import struct
import threading
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_REQUEST = re.compile(
    r"old (?P<old>0|[1-9]\d*)\n(?P<proof>(?:[A-Za-z0-9+/]{43}=\n){0,63})\n"
    r"(?P<text>(?P<origin>.+)\n(?P<size>0|[1-9]\d*)\n(?P<root>.+)\n(?:.+\n)*)\n"
    r"(?P<signatures>(?:— \S+ \S+\n)+)"
)


def _is_consistent(first, second, first_hash, second_hash, path):
    """RFC 9162, section 2.1.4.2."""
    if not path:
        return False
    if first & (first - 1) == 0:
        path = [first_hash, *path]
    fn, sn = first - 1, second - 1
    while fn & 1:
        fn, sn = fn >> 1, sn >> 1
    fr = sr = path[0]
    for c in path[1:]:
        if sn == 0:
            return False
        if fn & 1 or fn == sn:
            fr, sr = sha256(b"\1" + c + fr).digest(), sha256(b"\1" + c + sr).digest()
            while fn and not fn & 1:
                fn, sn = fn >> 1, sn >> 1
        else:
            sr = sha256(b"\1" + sr + c).digest()
        fn, sn = fn >> 1, sn >> 1
    return (fr, sr, sn) == (first_hash, second_hash, 0)


class Witness:
    def __init__(self, name):
        self.name, self.time = name, 1_800_000_000
        self._private = Ed25519PrivateKey.generate()
        typed = b"\4" + self._private.public_key().public_bytes_raw()
        self._id = sha256(f"{name}\n".encode() + typed).digest()[:4]
        self.key = f"{name}+{self._id.hex()}+{b64encode(typed).decode()}"
        self.trusted, self.latest, self.statuses = {}, {}, []
        self._lock = threading.Lock()

    def trust(self, verifier_key):
        origin, key_id, encoded = verifier_key.split("+", 2)
        public = Ed25519PublicKey.from_public_bytes(b64decode(encoded)[1:])
        self.trusted.setdefault(origin, {})[origin, bytes.fromhex(key_id)] = public

    def cosign(self, text):
        """The signature line for a checkpoint's text."""
        signature = self._private.sign(f"cosignature/v1\ntime {self.time}\n{text}".encode())
        encoded = b64encode(self._id + struct.pack(">Q", self.time) + signature).decode()
        return f"— {self.name} {encoded}\n"

    def add_checkpoint(self, body):
        """The status and the body of the answer."""
        if not (asked := _REQUEST.fullmatch(body)):
            return 400, ""
        if asked["origin"] not in self.trusted:
            return 404, ""
        if not self._is_signed(asked):
            return 403, ""
        old, size, root = int(asked["old"]), int(asked["size"]), b64decode(asked["root"])
        proof = [b64decode(line) for line in asked["proof"].split()]
        if old > size:
            return 400, ""
        with self._lock:
            known, known_root = self.latest.get(asked["origin"], (0, None))
            if old != known:
                return 409, f"{known}\n"
            if old in (0, size):
                if proof:
                    return 422, ""
                if old and root != known_root:
                    return 409, ""
            elif not _is_consistent(old, size, known_root, root, proof):
                return 422, ""
            self.latest[asked["origin"]] = size, root
        return 200, self.cosign(asked["text"])

    def _is_signed(self, asked):
        for line in asked["signatures"].splitlines():
            _, name, encoded = line.split(" ")
            data = b64decode(encoded)
            if key := self.trusted[asked["origin"]].get((name, data[:4])):
                with suppress(InvalidSignature):
                    key.verify(data[4:], asked["text"].encode())
                    return True
        return False

    @contextmanager
    def serving(self, prefix=""):
        """Sets `url`, the submission prefix."""
        witness = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                is_known = self.path == f"{prefix}/add-checkpoint"
                status, text = witness.add_checkpoint(body) if is_known else (404, "")
                witness.statuses.append(status)
                with suppress(ConnectionError):
                    self.send_response(status)
                    if status == 409 and text:
                        self.send_header("Content-Type", "text/x.tlog.size")
                    self.end_headers()
                    self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}{prefix}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()
