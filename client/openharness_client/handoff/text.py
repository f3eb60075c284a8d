"""Makes a transcript's text fit to print: no terminal escapes, and in a brief no credentials."""

import re
import time

MASK = "[masked]"

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\))")
# Controls drive a terminal, others reorder or break a line, and half an emoji cannot be printed.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")

_TOKENS = (
    r"-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z ]{1,60}-----|\Z)",
    r"(?:sk|rk|pk)[-_](?=[\w-]{0,200}\d)[\w-]{20,}",  # Anthropic, OpenAI, Stripe
    r"(?:gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[a-z]-|xapp-|ya29\.|AIza)[\w-]{20,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+",  # a JSON web token
)
_NAMES = r"passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_-]?key|credentials?"
# Each pattern's first group stays, and the rest of the match goes.
_SECRETS = (
    rf"(?<![\w-])()(?:{'|'.join(_TOKENS)})",
    r"(://[^\s:/@]{0,200}:)[^\s/@]{1,500}(?=@)",
    r"(?i:(\bbearer |authorization:? {0,3}(?:basic|token) ))(?=[^\s\d]{0,200}[\d=])[\w.~+/=-]{8,}",
    rf"""(?i:((?:{_NAMES})["']? {{0,3}}[:=] {{0,3}}["']))[^"'\n$]{{4,}}""",
    rf"(?i:((?:{_NAMES})=))(?![=$]|[\w.]{{1,200}}\()[^\s\"'&;,()]{{4,}}",
    rf"(?i:((?:{_NAMES})(?: is|:| =)? ))(?=[^\s\d]{{0,200}}\d)[\w+/=!#%^*@-]{{8,}}+",
    # In a variable's name, as in a .env or a compose file, the value needs no digit.
    r"""((?:_KEY|_PASS|_PWD|PASSWORD|SECRET|_TOKEN)(?:=|: )["']?)[^\s"'$&;,()\[]{8,}+(?![(\[])""",
    r"""(\bcurl [^\n]{0,500}?(?:-u|--user)[ =]["']?[^\s:]{1,200}:)[^\s"'$]+""",
)
_SIGNS = ("://", "bearer ", "auth", "curl ", "pass", "pwd", "secret", "token", "key", "credential")


def printable(text: str) -> str:
    """With tabs and newlines, and nothing else that a terminal would obey."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def masked(text: str) -> str:
    """Mask before cutting: half a key no longer looks like one."""
    text = printable(text)
    lower = text.lower()
    # Compiling the patterns takes longer than reading a small session.
    needed = _SECRETS if any(sign in lower for sign in _SIGNS) else _SECRETS[:1]
    for pattern in needed:
        text = re.sub(pattern, rf"\g<1>{MASK}", text)
    return text


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: longest * 4].split())
    is_whole = len(line) <= longest and len(text) <= longest * 4
    return line if is_whole else line[: longest - 1].rstrip() + "…"
