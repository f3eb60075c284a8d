"""Masks what looks like a credential, because a brief goes to another vendor.

The rules are our own: detect-secrets takes longer to import than a brief takes to write, and it
knows few of these forms.
"""

import re

from openharness_client.handoff.text import printable

MASK = "[masked]"

_PREFIXES = (
    r"gh[pousr]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[a-z]-|xapp-|ya29\.|AIza|GOCSPX-|[srp]k[-_]"
    r"|whsec_|gsk_|xai-|pplx-|r8_|nvapi-|tvly-|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|ntn_|sbp_"
    r"|sntry[su]_|dckr_pat_|hv[sb]\.|glsa_|dapi|ATATT|SG\.|AGE-SECRET-KEY-"
)
_NAME = (
    r"(?i:pass(?:word|wd|phrase)|secret|token|credentials?"
    r"|(?:api|access|account|private|secret)[ _-]?key)"
)
_VARIABLE = r"(?:_KEY|_PASS|_PWD|PASSWORD|SECRET|_TOKEN)"
# Quotes, which JSON inside JSON escapes, or Markdown's emphasis may stand around the sign.
_IS = r"""[\\"'`*]{0,4} {0,3}(?::=|=>|[:=]| is:?)\*{0,2} {0,3}"""
_QUOTE = r"""\\{0,3}["'`]"""
_QUOTED = r"""(?:[^"'`\\\n]|\\(?![\\"']))"""
# An ampersand is a part of the value, unless another parameter or command follows it.
_BARE = r"""(?:[^\s"'`&;,()\[\\]|&(?!&|\w{1,40}=))"""
_HAS_DIGIT = r"(?=[^\s\d]{0,200}\d)"
_NO_CODE = r"(?![\w.]{1,200}[(\[])"

# Each rule has the words without which it cannot match, since compiling all of them takes longer
# than reading a small session. A pattern's one group is the secret.
_NAMED = ("pass", "pwd", "secret", "token", "key", "credential")
_RULES = (
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?s:.*?)(?:-----END [A-Z ]{1,60}-----|\Z))",
    ),
    # The end of a long text may begin inside a key.
    (("private key",), r"\A([\w+/=\s\\]+-----END [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----)"),
    (
        ("",),
        rf"(?<![\w-])((?:{_PREFIXES})(?=[\w-]{{0,200}}[\dA-Z])[\w-]{{20,}}(?:\.[\w-]{{20,}})?)",
    ),
    (("akia", "asia"), r"\b((?:AKIA|ASIA)[0-9A-Z]{16})"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]+)"),  # a JSON web token
    (("://",), r"://[^\s:/@]{0,200}:([^\s/]{1,500})@"),
    (("://",), rf"://{_HAS_DIGIT}([\w-]{{16,500}})(?::\S{{0,20}})?@"),
    (
        ("hook", "/bot"),
        r"(?:hooks\.slack\.com/\w+|/api/webhooks|webhook\.office\.com|hooks\.zapier\.com)"
        r"/([\w/@-]{16,})|api\.telegram\.org/bot([\w:-]{16,})",
    ),
    (("sig",), r"(?i:[?&](?:sig|[\w-]{0,20}signature)=)([\w%+/=-]{16,})"),
    (
        ("bearer ", "authorization"),
        r"(?i:\bbearer |authorization:? {0,3}(?:basic|token) )"
        r"(?=[^\s\d]{0,200}[\d=])([\w.~+/=-]{8,})",
    ),
    (("curl ",), r"""\bcurl [^\n]{0,500}?(?:-u|--user)[ =]["']?[^\s:]{1,200}:([^\s"']+)"""),
    (
        ("mysql", "mariadb", "sshpass"),
        r"""(?:\b(?:mysql|mariadb)[^\n|;]{0,200}? -p|\bsshpass -p ?)["']?([^\s"']+)""",
    ),
    (_NAMED, rf"{_NAME}{_IS}{_QUOTE}({_QUOTED}{{4,}})"),
    (_NAMED, rf"{_NAME}=(?!=){_NO_CODE}({_BARE}{{4,}})"),
    (
        _NAMED,
        rf"{_NAME}(?:(?: (?:for|of|to)(?: \S{{1,40}}){{1,3}}?)?{_IS}| )(?:{_QUOTE})?"
        rf"{_HAS_DIGIT}{_NO_CODE}([\w+/=!#%^*@$&-]{{8,}}(?:\.[\w-]+)*)",
    ),
    # After a variable's name, as in a .env or a compose file, the value needs no digit.
    (_NAMED, rf"{_VARIABLE}(?:{_IS}{_QUOTE}({_QUOTED}{{8,}})|(?:=|: ){_NO_CODE}({_BARE}{{8,}}))"),
)
_PLACEHOLDER = (
    r"\$(?:[{(]|[A-Z_][A-Z\d_]*$|[a-z_]+$)|\{\{|[{<%][\w .-]+[}>%]$|\[masked\]|[*xX.…]+$"
    r"|(?i:your[_ -])|process\.env\.|os\.environ"
)


def masked(text: str) -> str:
    """Mask before cutting: half a key no longer looks like one."""
    text = printable(text)
    lower = text.lower()
    for signs, pattern in _RULES:
        if any(sign in lower for sign in signs):
            text = re.sub(pattern, _without_secret, text)
    return text


def _without_secret(match: re.Match[str]) -> str:
    start, end = match.span(match.lastindex or 0)
    if re.match(_PLACEHOLDER, match.string[start:end]):
        return match[0]
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]
