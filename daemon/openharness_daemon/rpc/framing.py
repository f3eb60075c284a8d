"""Cuts a stream of bytes into request lines, in bounded memory. It touches no socket."""

from collections.abc import Iterator

LONGEST_REQUEST = 4 << 20


class Framer:
    def __init__(self, longest: int = LONGEST_REQUEST) -> None:
        self._longest = longest
        self._partial = bytearray()
        self.discarded = 0
        """How much of a refused line has gone by, or 0 outside one."""

    @property
    def held(self) -> int:
        return len(self._partial)

    def feed(self, data: bytes) -> Iterator[bytes | None]:
        """Yield each complete line, and None as soon as a line proves too long."""
        *ended, rest = data.split(b"\n")
        for piece in ended:
            if self._add(piece):
                yield None
            if line := self.finish():
                yield line
        if self._add(rest):
            yield None

    def finish(self) -> bytes:
        """End the current line and return it; empty if it was blank or refused."""
        line = bytes(self._partial).removeprefix(b"\xef\xbb\xbf").strip()
        self._partial.clear()
        self.discarded = 0
        return line

    def refuse(self) -> None:
        """Drop the current line, up to its end."""
        self.discarded = len(self._partial)
        self._partial.clear()

    def _add(self, piece: bytes) -> bool:
        if self.discarded:
            self.discarded += len(piece)
            return False
        self._partial += piece
        if len(self._partial) <= self._longest:
            return False
        self.refuse()
        return True
